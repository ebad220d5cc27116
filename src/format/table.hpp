// Rows to columns and back. Like values stand together, so a repeating workload compresses to its timing noise.
//
//   table  = kind, sized(rows, column...)
//   column = sized(one value for each row)
#pragma once

#include <array>
#include <exception>
#include <span>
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
      ((bytes += next++->put(fields.field)), ...);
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

// Fills the same few records again and again, one column after another.
class table_decoder {
 public:
  table_decoder(std::string_view body, std::size_t columns, std::size_t record_bytes);

  // How many records the next batch fills, at most.
  [[nodiscard]] std::size_t batch_size() const { return std::min<u64>(rows_left_, 64); }
  // False after the last. Throws `malformed` once the rows before a fault have been given.
  bool begin_batch();
  // The next column, into that field of the batch's first record and of those that follow it in memory. A column that
  // the file lacks leaves its field as it is.
  void read(auto&& first) {
    if (column& next = columns_[next_column_++]; !next.is_settled) read(next, first);
  }
  [[nodiscard]] std::size_t rows_filled() const { return rows_filled_; }

 private:
  struct column {
    byte_cursor cursor;
    u64 previous = 0;
    bool is_settled = true;  // the batch has its values for good: it is absent, or all its rows are alike
    bool is_constant = false, is_zeros = false;
  };

  void read(column& stored, u64& first);
  void read(column& stored, delta<u64> first);
  void read(column& stored, std::string_view& first);
  template <class Enum>
    requires std::is_enum_v<Enum> && (sizeof(Enum) == 1)
  void read(column& stored, Enum& first) {
    read_small(stored, reinterpret_cast<unsigned char&>(first));
  }
  void read_small(column& stored, unsigned char& first);
  template <class Field>
  void fill(column& stored, Field& first, const auto& next_value);
  template <class Field>
  void fill_numbers(column& stored, Field& first, const auto& value_of);

  std::vector<column> columns_;
  std::size_t record_bytes_, next_column_ = 0, rows_filled_ = 0;
  u64 rows_left_ = 0;
  std::exception_ptr fault_;
};

// Calls `visit` for each row. Columns that a later writer appended are passed over.
template <class Record>
[[gnu::noinline]] void decode_table(std::string_view body, auto& visit) {
  table_decoder table(body, column_count<Record>(), sizeof(Record));
  std::vector<Record> batch(table.batch_size());
  while (table.begin_batch()) {
    Record::columns(batch[0], [&](auto&&... fields) { (table.read(fields.field), ...); });
    for (const Record& record : std::span(batch).first(table.rows_filled())) visit(record);
  }
}

}  // namespace kernlight::format
