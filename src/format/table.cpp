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
void table_decoder::fill(Field& first, bool column::* rows_are_alike, const auto& next_value) {
  column& stored = columns_[next_column_++];
  if (stored.is_settled) return;
  // Copies, which the compiler can keep in registers.
  byte_cursor from = stored.cursor;
  u64 previous = stored.previous;
  const std::size_t rows = rows_filled_, stride = record_bytes_;
  std::size_t row = 0;
  try {
    for (; row < rows; ++row)
      *reinterpret_cast<Field*>(reinterpret_cast<char*>(&first) + row * stride) = next_value(from, previous);
  } catch (const malformed&) {
    rows_filled_ = row;
    fault_ = std::current_exception();
  }
  stored.cursor = from;
  stored.previous = previous;
  stored.is_settled = stored.*rows_are_alike;
}

[[gnu::flatten]] void table_decoder::read(u64& first) {
  fill(first, &column::is_constant, [](byte_cursor& from, u64 /*previous*/) { return from.varint(); });
}

[[gnu::flatten]] void table_decoder::read(delta<u64> first) {
  fill(first.value, &column::is_zeros,
       [](byte_cursor& from, u64& previous) { return previous += unzigzag(from.varint()); });
}

void table_decoder::read(std::string_view& first) {
  fill(first, &column::is_zeros, [](byte_cursor& from, u64 /*previous*/) {
    const std::string_view text = from.sized();
    if (text.size() > max_text_bytes) throw malformed("a text is longer than the limit of 64 KiB");
    return text;
  });
}

[[gnu::flatten]] void table_decoder::read_small(unsigned char& first) {
  fill(first, &column::is_constant, [](byte_cursor& from, u64 /*previous*/) {
    return static_cast<unsigned char>(std::min<u64>(from.varint(), 255));
  });
}

}  // namespace kernlight::format
