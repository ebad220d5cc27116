#include <sys/ioctl.h>

#include "report/renderers.hpp"
#include "text/figures.hpp"

namespace kernlight::report {
namespace {

std::string spelled(const value& content, std::string_view unit) {
  if (content.is<std::string>()) return content.text();
  const std::optional<double> real = content.number();
  if (!real) return "-";
  if (unit == "share") return fmt::format("{:.1f}%", 100 * *real);
  const std::optional<std::uint64_t> count = content.count();
  if (!count) return fmt::format("{:.4g}", *real);
  return unit == "ns" ? text::duration(count) : unit == "bytes" ? text::bytes(*count) : text::count(*count);
}

// What is too long goes on in the next line, further in.
void print_line(std::FILE* out, std::string_view line, std::size_t most) {
  const std::string whole = text::for_terminal(line);
  const std::string indent(std::min<std::size_t>(whole.find_first_not_of(' '), 12) + 4, ' ');
  std::string_view rest = whole, before;
  for (; before.size() + text::length(rest.substr(0, std::min(most, rest.size()) * 4)) > most; before = indent) {
    const std::size_t room = most - before.size();
    std::size_t end = rest.rfind(' ', room);
    if (end == std::string_view::npos || end < room / 2) end = room;
    while ((rest[end] & 0xc0) == 0x80) --end;
    fmt::print(out, "{}{}\n", before, rest.substr(0, end));
    rest.remove_prefix(rest[end] == ' ' ? end + 1 : end);
  }
  fmt::print(out, "{}{}\n", before, rest);
}

// Right-aligned figures, then one left-aligned text, which is cut to fit a terminal.
void print_aligned(std::FILE* out, const std::vector<std::vector<std::string>>& rows, std::size_t most) {
  constexpr std::size_t least_text_width = 40;
  std::vector<std::size_t> widths(rows[0].size() - 1);
  for (const auto& cells : rows) {
    for (std::size_t at = 0; at < widths.size(); ++at) widths[at] = std::max(widths[at], cells[at].size());
  }
  winsize size{};
  const std::size_t width =
      ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? std::min<std::size_t>(size.ws_col, most) : most;
  for (const auto& cells : rows) {
    std::string line;
    for (std::size_t at = 0; at < widths.size(); ++at) line += fmt::format("  {:>{}}", cells[at], widths[at]);
    const std::size_t room = std::max(width, line.size() + 2 + least_text_width) - line.size() - 2;
    print_line(out, line + "  " + text::for_terminal(cells.back(), room), SIZE_MAX);
  }
}

void print_table(std::FILE* out, const block& table, std::size_t most) {
  const std::vector<column> columns = table.split_columns();
  std::vector<std::vector<std::string>> rows(1);
  for (const column& each : columns) rows[0].emplace_back(each.heading);
  table.rows([&](const row& cells) {
    if (!table.columns.empty()) {
      std::vector<std::string>& texts = rows.emplace_back();
      for (const column& each : columns) texts.push_back(spelled(cells[each.key], each.unit));
      texts.back() = std::string(2 * cells["depth"].count().value_or(0), ' ') + texts.back() + cells["remark"].text();
    }
    for (const std::string& line : cells.lines)
      rows.emplace_back(std::max<std::size_t>(1, rows[0].size())).back() = line;
  });
  if (rows.size() == 1) return;
  if (!table.title.empty()) fmt::print(out, "\n"), print_line(out, table.title, most);
  if (!table.columns.empty()) print_aligned(out, rows, most);
  for (std::size_t at = 1; table.columns.empty() && at < rows.size(); ++at) print_line(out, rows[at][0], most);
  if (table.beyond_top > 0) fmt::print(out, "  and {} more; see them with --top\n", text::count(table.beyond_top));
}

}  // namespace

void write_text(std::FILE* out, const document& whole) {
  const std::size_t most = whole.is_prose ? 200 : SIZE_MAX;
  for (const section& each : whole.sections) {
    for (const block& part : each.blocks) {
      if (part.line) print_line(out, *part.line, most);
      if (part.rows) print_table(out, part, most);
    }
  }
}

}  // namespace kernlight::report
