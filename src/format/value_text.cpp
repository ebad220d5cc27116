#include "format/value_text.hpp"

#include <map>

#include "format/value_codec.hpp"

namespace kernlight::format {
namespace {

std::string describe_items(const value& list) {
  std::string text;
  for (const value& item : list.items()) text += (text.empty() ? "" : ", ") + describe(item);
  return text;
}

std::string describe_tensor(const value& tensor) {
  std::string text = fmt::format("{}[{}]", tensor["dtype"].text(), describe_items(tensor["shape"]));
  if (tensor["contiguous"] != value(true)) text += " strides " + describe(tensor["strides"]);
  if (tensor["storage_offset"].count() > 0U) text += " offset " + describe(tensor["storage_offset"]);
  if (tensor["alignment"].count() < format::largest_alignment) text += " aligned " + describe(tensor["alignment"]);
  if (tensor["device"].text() != "cuda:0") text += " on " + tensor["device"].text();
  return text;
}

std::string describe_object(const value& object) {
  const std::string& type = object["type"].text();
  const std::string& whole_name = object.find("class") != nullptr ? object["class"].text() : type;
  const std::string name = whole_name.substr(whole_name.rfind('.') + 1);
  if (type == "tensor") return describe_tensor(object);
  if (type == "enum") return name + "." + object["fields"]["name"].text();
  if (type == "constexpr") return describe(object["fields"]["value"]);
  if (type == "omitted") return "...";
  if (type.empty()) return "{" + describe_members(object) + "}";
  if (const value* fields = object.find("fields")) return fmt::format("{}({})", name, describe_members(*fields));
  if (const value* items = object.find("items")) return name + describe(*items);
  return object[object.find("value") != nullptr ? "value" : "repr"].text();
}

}  // namespace

void write_json(text::json_writer& json, const value& whole) {
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          json.value(std::nullopt);
        } else if constexpr (std::is_same_v<T, double>) {
          json.real(held);
        } else if constexpr (std::is_same_v<T, value::list>) {
          json.array([&] {
            for (const value& item : held) write_json(json, item);
          });
        } else if constexpr (std::is_same_v<T, value::map>) {
          json.object([&] {
            for (const auto& [name, member] : held) write_json(json.key(name), member);
          });
        } else {
          json.value(held);
        }
      },
      whole.held());
}

std::string describe(const value& whole) {
  return std::visit(
      [&]<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "None";
        } else if constexpr (std::is_same_v<T, bool>) {
          return held ? "True" : "False";
        } else if constexpr (std::is_same_v<T, double>) {
          return text::with_point(held);
        } else if constexpr (std::is_same_v<T, std::string>) {
          return "'" + held + "'";
        } else if constexpr (std::is_same_v<T, value::list>) {
          return "(" + describe_items(whole) + ")";
        } else if constexpr (std::is_same_v<T, value::map>) {
          return describe_object(whole);
        } else {
          return std::to_string(held);
        }
      },
      whole.held());
}

std::string describe_members(const value& map) {
  std::string text;
  for (const auto& [name, member] : map.members()) {
    text.append(text.empty() ? "" : ", ").append(name).append("=").append(describe(member));
  }
  return text;
}

std::vector<std::string> describe_arguments(const value& arguments) {
  std::vector<std::string> texts;
  std::map<std::uint64_t, const std::string*> first_users;
  for (const auto& argument : arguments.members()) {
    std::string& text = texts.emplace_back(describe(argument.second));
    for_each_tensor(argument.second, [&](const value& tensor) {
      const std::string* first =
          first_users.try_emplace(tensor["storage"].count().value_or(0), &argument.first).first->second;
      if (first != &argument.first) text += " aliasing " + *first;
    });
  }
  return texts;
}

void for_each_tensor(const value& whole, const std::function<void(const value&)>& visit) {
  if (whole["type"].text() == "tensor" && whole.find("strides") != nullptr) return visit(whole);
  for (const value& item : whole.items()) for_each_tensor(item, visit);
  for (const auto& member : whole.members()) for_each_tensor(member.second, visit);
}

}  // namespace kernlight::format
