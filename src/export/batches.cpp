#include "export/batches.hpp"

#include "format/value_text.hpp"
#include "text/scan.hpp"

namespace kernlight::exporters {

batch_writer::batch_writer(std::FILE* out, std::string_view table, std::string_view columns)
    : out_(out), table_(table) {
  for (; !columns.empty(); columns = text::after(columns, " ")) {
    const std::string_view word = text::before(columns, " ");
    columns_.push_back({std::string(text::before(word, ":")), std::string(text::after(word, ":"))});
  }
}

void batch_writer::put(column& to, std::string_view text) {
  const auto [entry, is_new] = to.indexes.try_emplace(std::string(text), to.texts.size());
  if (is_new) to.texts.emplace_back(entry->first);
  append(to, entry->second);
}

void batch_writer::flush() {
  if (std::exchange(has_flushed_, true) && rows_ == 0) return;
  format::value::list described;
  for (const column& each : columns_)
    described.emplace_back(
        format::value::map{{"name", each.name}, {"type", each.type}, {"texts", format::list_of(each.texts)}});
  text::json_writer json(out_, 0);
  format::write_json(json, format::value::map{{"table", table_}, {"rows", rows_}, {"columns", described}});
  for (column& each : columns_) {
    fmt::print(out_, "{}{}", each.valid.substr(0, rows_), each.values.substr(0, rows_ * each.width()));
    each = {each.name, each.type};
  }
  rows_ = 0;
}

}  // namespace kernlight::exporters
