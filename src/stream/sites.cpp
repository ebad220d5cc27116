#include "stream/sites.hpp"

#include "text/scan.hpp"

namespace kernlight::stream {

std::string_view site::module_class() const { return module != nullptr ? text::before(module->text, " ") : ""; }

std::string_view site::module_path() const { return module != nullptr ? text::after(module->text, " ") : ""; }

std::optional<code::source_line> site::source() const {
  const std::size_t colon = line != nullptr ? line->text.rfind(':') : std::string::npos;
  if (colon == std::string::npos) return std::nullopt;
  return code::source_line{line->text.substr(0, colon), text::whole_number(line->text.substr(colon + 1)).value_or(0)};
}

std::string without_numbers(std::string_view path) {
  std::string folded;
  for (; !path.empty(); path = text::after(path, ".")) {
    const std::string_view word = text::before(path, ".");
    folded.append(folded.empty() ? "" : ".").append(text::whole_number(word) ? "*" : word);
  }
  return folded;
}

const site& site_table::find(u64 path) {
  using enum format::name_role;
  const file_names::entry& step = names_[path];
  if (!step.defined) return root_;
  const site& parent = (*this)[step.parent];
  if (path >= sites_.size()) sites_.resize(path + 1);
  site& made = *(sites_[path] = std::make_unique<site>(parent));
  made.id = path, made.role = step.role, made.text = step.text, made.parent = &parent;
  if (step.role == module) made.module = &made;
  if (step.role == line) made.line = &made;
  if (step.role == backward) made.backward = &made, made.op = made.outermost_op = made.range = nullptr;
  if (step.role == op) made.op = &made;
  if (step.role == op && (made.outermost_op == nullptr || !made.outermost_op->text.starts_with("aten::")))
    made.outermost_op = &made;
  if (step.role == op && text::has_any(step.text, "scaled_dot_product")) made.is_in_attention = true;
  if (step.role != range) return made;
  made.range = &made;
  if (made.loader == nullptr && step.text.starts_with("enumerate(DataLoader)")) made.loader = &made;
  if (made.optimizer == nullptr && step.text.starts_with(format::optimizer_range)) made.optimizer = &made;
  return made;
}

}  // namespace kernlight::stream
