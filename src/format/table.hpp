// Rows to columns and back. Like values stand together, so a repeating workload compresses to its timing noise.
//
//   table  = kind, sized(rows, column...)
//   column = sized(one value for each row)
#pragma once

#include <array>
#include <limits>
#include <type_traits>

#include "format/bytes.hpp"
#include "format/limits.hpp"
#include "format/records.hpp"

namespace kernlight::format {

template <class Record>
std::size_t column_count() {
  std::size_t count = 0;
  const Record record{};
  Record::columns(record, [&](const auto&... fields) { count = sizeof...(fields); });
  return count;
}

template <class Record>
class table_encoder {
 public:
  // Returns an upper bound on the bytes that the row took.
  [[gnu::flatten]] std::size_t add(const Record& record) {
    std::size_t bytes = 0;
    Record::columns(record, [&](const auto&... fields) {
      column* next = columns_.data();
      ((bytes += next++->put(fields)), ...);
    });
    ++rows_;
    return bytes;
  }

  // Appends the table to `out`, unless it is empty, and starts a new one.
  void move_to(byte_buffer& out, byte_buffer& scratch) {
    if (rows_ == 0) return;
    scratch.clear();
    scratch.put_varint(rows_);
    for (column& each : columns_) {
      scratch.put_sized(each.bytes.view());
      each.bytes.clear();
      each.previous = 0;
    }
    out.put_varint(Record::kind);
    out.put_sized(scratch.view());
    rows_ = 0;
  }

 private:
  struct column {
    byte_buffer bytes;
    u64 previous = 0;

    std::size_t put(u64 value) {
      bytes.put_varint(value);
      return 10;
    }
    std::size_t put(delta<const u64> field) {
      const u64 difference = field.value - previous;
      previous = field.value;
      return put(zigzag(difference));
    }
    std::size_t put(std::string_view text) {
      text = text.substr(0, max_text_bytes);
      bytes.put_sized(text);
      return 10 + text.size();
    }
    template <class Enum>
      requires std::is_enum_v<Enum>
    std::size_t put(Enum value) {
      return put(static_cast<u64>(value));
    }
  };

  std::vector<column> columns_ = std::vector<column>(column_count<Record>());
  u64 rows_ = 0;
};

class column_decoder {
 public:
  column_decoder() = default;
  explicit column_decoder(std::string_view bytes) : cursor_(bytes), present_(true) {}

  // A column that the file lacks leaves its field at zero.
  template <class Field>
  void read(Field&& field) {
    if (present_) [[likely]]
      get(std::forward<Field>(field));
  }

 private:
  void get(u64& value) { value = cursor_.varint(); }
  void get(delta<u64> field) { field.value += unzigzag(cursor_.varint()); }
  void get(std::string_view& text) {
    text = cursor_.sized();
    if (text.size() > max_text_bytes) throw malformed("a text is longer than the limit of 64 KiB");
  }
  template <class Enum>
    requires std::is_enum_v<Enum>
  void get(Enum& value) {
    value = static_cast<Enum>(std::min<u64>(cursor_.varint(), std::numeric_limits<std::uint8_t>::max()));
  }

  byte_cursor cursor_;
  bool present_ = false;
};

// Calls `visit` for each row. Columns that a later writer appended are passed over.
template <class Record>
[[gnu::noinline]] void decode_table(std::string_view body, auto& visit) {
  byte_cursor cursor(body);
  const u64 rows = cursor.varint();
  if (rows > cursor.left()) throw malformed("a table has more rows than bytes");
  std::vector<column_decoder> columns(column_count<Record>());
  for (column_decoder& column : columns) {
    if (cursor.left() > 0) column = column_decoder(cursor.sized());
  }
  Record record{};  // kept from row to row, so that delta columns accumulate in it
  for (u64 row = 0; row < rows; ++row) {
    Record::columns(record, [&](auto&&... fields) {
      column_decoder* next = columns.data();
      (next++->read(std::forward<decltype(fields)>(fields)), ...);
    });
    visit(static_cast<const Record&>(record));
  }
}

}  // namespace kernlight::format
