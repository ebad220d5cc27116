// Tables on their way to pyarrow, in batches of rows. python/kernlight/_tables.py reads them.
//
//   batch  = a line of JSON {table, rows, columns: [{name, type, texts}]}, then each column
//   column = a byte for each row, 0 where it is null; then its values: int64, double, or int32 indexes into `texts`
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace kernlight::exporters {

// A text that is always the same for its key, within one column and one file. It is made once in each batch.
template <class Make>
struct known_text {
  std::uint64_t key;
  Make make;
};
template <class Make>
known_text(std::uint64_t, Make) -> known_text<Make>;

class batch_writer {
 public:
  // `columns` is names with spaces between. One that ends in ":text", ":real" or ":bool" is not an integer. Those
  // that are not wanted are left out, but for one if all would be.
  batch_writer(std::FILE* out, std::string_view table, std::string_view columns,
               const std::function<bool(std::string_view)>& is_wanted);

  // The end of a column's name, for cells like this one.
  template <class T>
  static std::string type_of(const T& /*cell*/) {
    return std::is_same_v<T, bool>     ? ":bool"
           : std::is_same_v<T, double> ? ":real"
           : std::is_integral_v<T>     ? ""
                                       : ":text";
  }

  template <class T>
  static std::string type_of(const std::optional<T>& /*cell*/) {
    if constexpr (std::is_arithmetic_v<T>) return type_of(T());
    return ":text";
  }

  [[gnu::always_inline]] void add(const auto&... cells) {
    std::size_t next = 0;
    (put(next++, cells), ...);
    end_row();
  }
  // The same, cell by cell. A row that is never ended leaves nothing.
  [[gnu::always_inline]] void put(std::size_t at, const auto& cell) {
    if (column& to = columns_[at]; to.is_wanted) put(to, cell);
  }
  void end_row() {
    if (++rows_ == rows_in_batch) flush();
  }
  void begin_file();
  // Call it at the end. A table without rows still gives its columns.
  void flush();

 private:
  static constexpr std::size_t rows_in_batch = 1U << 17, most_keys = 1U << 20;

  struct column {
    std::string name, type;
    bool is_wanted = true, is_text = false;
    std::vector<char> valid, values;  // they have room for more rows than there are
    std::unordered_map<std::string, std::int32_t> indexes;
    std::vector<std::string_view> texts;
    std::vector<std::int32_t> by_key;  // -1: not known
  };

  void append(column& to, auto value, bool is_valid = true) const {
    if (to.valid.size() == rows_) [[unlikely]]
      to.valid.resize(2 * rows_ + 64), to.values.resize(to.valid.size() * sizeof value);
    to.valid[rows_] = is_valid ? '\1' : '\0';
    std::memcpy(&to.values[rows_ * sizeof value], &value, sizeof value);
  }
  static std::int32_t index_of(column& to, std::string_view text);
  void put(column& to, std::integral auto number) const { append(to, static_cast<std::int64_t>(number)); }
  void put(column& to, std::floating_point auto number) const { append(to, number); }
  void put(column& to, std::string_view text) const { append(to, index_of(to, text)); }
  template <class Make>
  void put(column& to, const known_text<Make>& text) const {
    if (text.key >= most_keys) return append(to, index_of(to, text.make()));
    if (text.key >= to.by_key.size()) to.by_key.resize(text.key + 1, -1);
    if (to.by_key[text.key] < 0) to.by_key[text.key] = index_of(to, text.make());
    append(to, to.by_key[text.key]);
  }
  void put(column& to, std::nullopt_t /*none*/) const {
    to.is_text ? append(to, std::int32_t{0}, false) : append(to, std::int64_t{0}, false);
  }
  template <class T>
  void put(column& to, const std::optional<T>& maybe) const {
    maybe ? put(to, *maybe) : put(to, std::nullopt);
  }

  std::FILE* out_;
  std::string table_;
  std::vector<column> columns_;
  std::size_t rows_ = 0;
  bool has_flushed_ = false;
};

}  // namespace kernlight::exporters
