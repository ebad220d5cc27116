#include <memory>

#include "report/renderers.hpp"
#include "text/base64.hpp"
#include "text/scan.hpp"

namespace kernlight::report {
namespace {

// The files of report/page, by name.
const std::map<std::string_view, std::string_view> assets = {
#include "page.inc"
};

// No name can then end the element that holds it.
ssize_t write_escaped(void* file, const char* bytes, std::size_t size) {
  std::string escaped;
  for (const char letter : std::string_view(bytes, size)) letter == '<' ? escaped += "\\u003c" : escaped += letter;
  return std::fwrite(escaped.data(), 1, escaped.size(), static_cast<std::FILE*>(file)) == escaped.size()
             ? static_cast<ssize_t>(size)
             : 0;
}

void embed(std::FILE* out, std::string_view attributes, const std::function<void(text::json_writer&)>& members) {
  fmt::print(out, "<script {}>", attributes);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> inner(fopencookie(out, "w", {.write = write_escaped}),
                                                              std::fclose);
  if (!inner) throw std::bad_alloc();
  text::json_writer json(inner.get(), 0);
  json.object([&] { members(json); });
  std::fflush(inner.get());
  fmt::print(out, "</script>\n");
}

// The rows of a table with a key are in the report.
void write_layout(text::json_writer& json, const block& part) {
  json.member("key", part.key);
  json.member("title", part.title);
  json.member("line", part.line);
  json.member("beyond_top", part.beyond_top);
  json.array("columns", [&] {
    for (const column& each : part.split_columns())
      json.array([&] { json.value(each.heading), json.value(each.key), json.value(each.unit); });
  });
  if (part.rows && part.key.empty())
    json.array("rows", [&] { part.rows([&](const row& cells) { write_row(json, cells, true); }); });
}

}  // namespace

void write_page(std::FILE* out, const document& whole, const std::function<void(text::json_writer&)>& add_drawings) {
  constexpr std::string_view mark = "<!-- content -->";
  const std::string_view frame = assets.at("page.html");
  fmt::print(out, "{}<style>{}{}</style>\n", text::before(frame, mark), assets.at("page.css"),
             assets.at("drawings.css"));
  embed(out, R"(type="application/json" id="report-data")", [&](auto& json) { write_members(json, whole, true); });
  embed(out, R"(type="application/json" id="layout-data")", [&](text::json_writer& json) {
    for (const section& each : whole.sections) {
      json.array(each.name, [&] {
        for (const block& part : each.blocks) json.object([&] { write_layout(json, part); });
      });
    }
  });
  embed(out, R"(type="application/json" id="page-data")", add_drawings);
  // The browser links the modules itself.
  embed(out, R"(type="importmap")", [&](text::json_writer& json) {
    json.object("imports", [&] {
      for (const auto& [name, code] : assets) {
        if (name.ends_with(".js")) json.member(name, "data:text/javascript;base64," + text::base64(code));
      }
    });
  });
  fmt::print(out, R"(<script type="module">import "main.js";</script>{})", text::after(frame, mark));
}

}  // namespace kernlight::report
