// Arguments, and what is known of a compilation: values in JSON's model. format/value_codec.hpp stores them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kernlight::format {

// A file may hold anything, so asking for what a value is not gives an empty answer and never an error.
class value {
 public:
  using list = std::vector<value>;
  using map = std::vector<std::pair<std::string, value>>;  // in the order written
  // Unsigned only above the signed range, so that equal numbers compare equal.
  using content = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, list, map>;

  value() = default;
  template <class T>
    requires std::is_constructible_v<content, T>
  value(T held) : held_(std::move(held)) {}
  value(std::string_view text) : held_(std::string(text)) {}
  value(std::uint64_t number);
  template <class T>
  value(const std::optional<T>& maybe) : value(maybe ? value(*maybe) : value()) {}

  bool operator==(const value&) const = default;
  [[nodiscard]] const content& held() const { return held_; }
  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(held_);
  }
  [[nodiscard]] bool is_null() const { return is<std::monostate>(); }

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] std::optional<std::uint64_t> count() const;  // of an integer that is not negative
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] const list& items() const;
  [[nodiscard]] const map& members() const;
  [[nodiscard]] const value* find(std::string_view key) const;
  const value& operator[](std::string_view key) const;

  // Makes this a map, if it is not one.
  value& set(std::string_view key, value member);

 private:
  content held_;
};

value list_of(const auto& items) { return value::list(std::begin(items), std::end(items)); }

}  // namespace kernlight::format
