#include "format/table.hpp"

namespace kernlight::format {
namespace {

bool repeats_one_number(std::string_view bytes, u64 rows) {
  const auto last = std::ranges::find_if(bytes, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; });
  const auto size = static_cast<std::size_t>(last - bytes.begin()) + 1;
  return last != bytes.end() && bytes.size() == size * rows && bytes.starts_with(bytes.substr(size));
}

}  // namespace

table_decoder::table_decoder(std::string_view body, std::size_t columns, std::size_t record_bytes)
    : columns_(columns), record_bytes_(record_bytes) {
  byte_cursor cursor(body);
  rows_left_ = cursor.varint();
  if (rows_left_ > cursor.left()) throw malformed("a table has more rows than bytes");
  for (column& each : columns_) {
    if (cursor.left() == 0) break;
    const std::string_view bytes = cursor.sized();
    const bool is_constant = repeats_one_number(bytes, rows_left_);
    each = {byte_cursor(bytes), 0, false, is_constant, is_constant && bytes[0] == 0};
  }
}

bool table_decoder::begin_batch() {
  if (fault_) std::rethrow_exception(fault_);
  next_column_ = 0;
  rows_filled_ = batch_size();
  rows_left_ -= rows_filled_;
  return rows_filled_ > 0;
}

template <class Field>
void table_decoder::fill(column& stored, Field& first, const auto& next_value) {
  // Copies, which the compiler can keep in registers.
  byte_cursor from = stored.cursor;
  u64 previous = stored.previous;
  const std::size_t rows = rows_filled_, stride = record_bytes_;
  std::size_t row = 0;
  try {
#pragma GCC unroll 4
    for (; row < rows; ++row)
      *reinterpret_cast<Field*>(reinterpret_cast<char*>(&first) + row * stride) = next_value(from, previous);
  } catch (const malformed&) {
    rows_filled_ = row;
    fault_ = std::current_exception();
  }
  stored.cursor = from;
  stored.previous = previous;
}

template <class Field>
void table_decoder::fill_numbers(column& stored, Field& first, const auto& value_of) {
  if (stored.cursor.has_small_varints(rows_filled_)) {
    fill(stored, first, [&](byte_cursor& from, u64& previous) { return value_of(from.small_varint(), previous); });
  } else {
    fill(stored, first, [&](byte_cursor& from, u64& previous) { return value_of(from.varint(), previous); });
  }
}

[[gnu::flatten]] void table_decoder::read(column& stored, u64& first) {
  fill_numbers(stored, first, [](u64 number, u64 /*previous*/) { return number; });
  stored.is_settled = stored.is_constant;
}

[[gnu::flatten]] void table_decoder::read(column& stored, delta<u64> first) {
  fill_numbers(stored, first.value, [](u64 number, u64& previous) { return previous += unzigzag(number); });
  stored.is_settled = stored.is_zeros;
}

void table_decoder::read(column& stored, std::string_view& first) {
  fill(stored, first, [](byte_cursor& from, u64 /*previous*/) {
    const std::string_view text = from.sized();
    if (text.size() > max_text_bytes) throw malformed("a text is longer than the limit of 64 KiB");
    return text;
  });
  stored.is_settled = stored.is_zeros;
}

[[gnu::flatten]] void table_decoder::read_small(column& stored, unsigned char& first) {
  fill_numbers(stored, first,
               [](u64 number, u64 /*previous*/) { return static_cast<unsigned char>(std::min<u64>(number, 255)); });
  stored.is_settled = stored.is_constant;
}

}  // namespace kernlight::format
