#include "export/batches.hpp"

#include <algorithm>

#include "format/value_text.hpp"
#include "text/scan.hpp"

namespace kernlight::exporters {

batch_writer::batch_writer(std::FILE* out, std::string_view table, std::string_view columns,
                           const std::function<bool(std::string_view)>& is_wanted)
    : out_(out), table_(table) {
  for (; !columns.empty(); columns = text::after(columns, " ")) {
    const std::string_view word = text::before(columns, " "), name = text::before(word, ":");
    columns_.push_back(
        {std::string(name), std::string(text::after(word, ":")), is_wanted(name), word.ends_with(":text")});
  }
  if (std::ranges::none_of(columns_, &column::is_wanted)) columns_.at(0).is_wanted = true;
}

std::int32_t batch_writer::index_of(column& to, std::string_view text) {
  const auto [entry, is_new] = to.indexes.try_emplace(std::string(text), to.texts.size());
  if (is_new) to.texts.emplace_back(entry->first);
  return entry->second;
}

void batch_writer::begin_file() {
  for (column& each : columns_) each.by_key.clear();
}

void batch_writer::flush() {
  if (std::exchange(has_flushed_, true) && rows_ == 0) return;
  format::value::list described;
  for (const column& each : columns_) {
    if (each.is_wanted) {
      described.emplace_back(
          format::value::map{{"name", each.name}, {"type", each.type}, {"texts", format::list_of(each.texts)}});
    }
  }
  text::json_writer json(out_, 0);
  format::write_json(json, format::value::map{{"table", table_}, {"rows", rows_}, {"columns", described}});
  for (column& each : columns_) {
    if (!each.is_wanted || rows_ == 0) continue;
    const std::size_t bytes = rows_ * (each.is_text ? sizeof(std::int32_t) : sizeof(std::int64_t));
    if (std::fwrite(each.valid.data(), 1, rows_, out_) + std::fwrite(each.values.data(), 1, bytes, out_) !=
        rows_ + bytes)
      throw std::system_error(errno, std::generic_category());
    each.indexes.clear(), each.texts.clear(), each.by_key.clear();
  }
  rows_ = 0;
}

}  // namespace kernlight::exporters
