// Tables on their way to pyarrow, in batches of rows. python/kernlight/_tables.py reads them.
//
//   batch  = a line of JSON {table, rows, columns: [{name, type, texts}]}, then each column
//   column = a byte for each row, 0 where it is null; then its values: int64, double, or int32 indexes into `texts`
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace kernlight::exporters {

class batch_writer {
 public:
  // `columns` is names with spaces between. One that ends in ":text", ":real" or ":bool" is not an integer.
  batch_writer(std::FILE* out, std::string_view table, std::string_view columns);

  // The end of a column's name, for cells like this one.
  template <class T>
  static std::string type_of(const T& /*cell*/) {
    if constexpr (requires(T cell) { cell.has_value(); }) return type_of(typename T::value_type());
    return std::is_same_v<T, bool>     ? ":bool"
           : std::is_same_v<T, double> ? ":real"
           : std::is_integral_v<T>     ? ""
                                       : ":text";
  }

  void add(const auto&... cells) {
    std::size_t next = 0;
    (put(next++, cells), ...);
    end_row();
  }
  // The same, cell by cell. A row that is never ended leaves nothing.
  void put(std::size_t at, const auto& cell) {
    column& to = columns_[at];
    if (to.valid.size() > rows_) to.values.resize(rows_ * to.width()), to.valid.resize(rows_);
    put(to, cell);
  }
  void end_row() {
    if (++rows_ == rows_in_batch) flush();
  }
  // Call it at the end. A table without rows still gives its columns.
  void flush();

 private:
  static constexpr std::size_t rows_in_batch = 1U << 17;

  struct column {
    std::string name, type, valid, values;
    std::unordered_map<std::string, std::int32_t> indexes;
    std::vector<std::string_view> texts;

    [[nodiscard]] std::size_t width() const { return type == "text" ? 4 : 8; }
  };

  static void append(column& to, auto value, bool is_valid = true) {
    to.valid += is_valid ? '\1' : '\0';
    to.values.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  static void put(column& to, std::integral auto number) { append(to, static_cast<std::int64_t>(number)); }
  static void put(column& to, std::floating_point auto number) { append(to, number); }
  static void put(column& to, std::string_view text);
  static void put(column& to, std::nullopt_t /*none*/) {
    to.type == "text" ? append(to, std::int32_t{0}, false) : append(to, std::int64_t{0}, false);
  }
  template <class T>
  static void put(column& to, const std::optional<T>& maybe) {
    maybe ? put(to, *maybe) : put(to, std::nullopt);
  }

  std::FILE* out_;
  std::string table_;
  std::vector<column> columns_;
  std::size_t rows_ = 0;
  bool has_flushed_ = false;
};

}  // namespace kernlight::exporters
