#include "cli/embedded_json.hpp"

#include <simdjson.h>

namespace kernlight::cli {
namespace {

void copy_element(text::json_writer& json, simdjson::dom::element element) {
  using type = simdjson::dom::element_type;
  switch (element.type()) {
    case type::OBJECT:
      return json.object([&] {
        for (const auto [name, member] : simdjson::dom::object(element)) copy_element(json.key(name), member);
      });
    case type::ARRAY:
      return json.array([&] {
        for (const auto each : simdjson::dom::array(element)) copy_element(json, each);
      });
    case type::STRING: return json.value(std::string_view(element));
    case type::INT64: return json.value(std::int64_t(element));
    case type::UINT64: return json.value(std::uint64_t(element));
    case type::DOUBLE: return json.value(double(element));
    case type::BOOL: return json.value(bool(element));
    default: return json.value(std::nullopt);
  }
}

}  // namespace

void write_embedded_object(text::json_writer& json, std::string_view name, const std::string& source) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(source).get(root) != simdjson::SUCCESS || !root.is_object()) return json.object(name, [] {});
  copy_element(json.key(name), root);
}

}  // namespace kernlight::cli
