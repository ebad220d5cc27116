#include "report/document.hpp"

#include <algorithm>
#include "text/scan.hpp"

namespace kernlight::report {

row& row::add(std::string_view key, value content) {
  data.emplace_back(key, std::move(content));
  return *this;
}

row& row::show(std::string_view key, value content) {
  shown.emplace_back(key, std::move(content));
  return *this;
}

const value& row::operator[](std::string_view key) const {
  static const value none;
  for (const value::map* cells : {&shown, &data}) {
    for (const auto& [name, content] : *cells) {
      if (name == key) return content;
    }
  }
  return none;
}

value number(std::optional<double> real) {
  const bool is_whole = real && std::abs(*real) < 1e16 && std::trunc(*real) == *real;
  return is_whole ? value(static_cast<std::int64_t>(*real)) : value(real);
}

value numbers(const format::metric_map& metrics) {
  value::map all;
  for (const auto& [name, each] : metrics) {
    const auto* real = std::get_if<double>(&each);
    all.emplace_back(name,
                     real != nullptr ? number(*real) : std::visit([](const auto& held) { return value(held); }, each));
  }
  return all;
}

std::vector<column> block::split_columns() const {
  std::vector<column> all;
  for (std::string_view rest = columns; !rest.empty(); rest = text::after(rest, "|")) {
    const std::string_view word = text::before(rest, "|"), of = word.substr(word.find('=') + 1);
    all.push_back({text::before(word, "="), of,
                   of.ends_with("_ns")                                  ? "ns"
                   : of.ends_with("bytes") && !of.starts_with("share_") ? "bytes"
                   : of.starts_with("share")                            ? "share"
                                                                        : ""});
  }
  return all;
}

row_source rows_of(std::vector<row> made) {
  return [made = std::move(made)](const auto& take) { std::ranges::for_each(made, take); };
}

bool section::is_blank() const {
  bool is_shown = false;
  for (const block& each : blocks) {
    is_shown = is_shown || each.line;
    if (each.rows) each.rows([&](const row& it) { is_shown = is_shown || !each.columns.empty() || !it.lines.empty(); });
  }
  return !is_shown;
}

value data_of(const row_source& rows) {
  value::list all;
  rows([&](const row& each) { all.emplace_back(each.data); });
  return all;
}

}  // namespace kernlight::report
