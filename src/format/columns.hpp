// How a record declares a column. The writer, the reader, the recorder and the exported tables all go by it.
#pragma once

#include <cstdint>
#include <utility>

namespace kernlight::format {

using u64 = std::uint64_t;

// Marks a column that is stored as differences from the row before.
template <class T>
struct delta {
  T& value;
};
template <class T>
delta(T&) -> delta<T>;

enum class column_type : std::uint8_t {
  number,
  maybe,   // a number, or 0 for none
  real,    // a double's bits
  time,    // on the recording's clock
  name,    // the id of a text
  symbol,  // the id of a text that may be mangled
  path,    // the id of a path's last step
  text,
  value,  // see value_codec.hpp
  bytes
};

template <column_type Type, class Field>
struct column {
  static constexpr column_type type = Type;
  static constexpr bool is_id = Type == column_type::name || Type == column_type::symbol || Type == column_type::path;

  const char* name;
  Field field;  // a reference, or a `delta`

  [[nodiscard]] auto& held() const {
    if constexpr (requires { field.value; }) {
      return field.value;
    } else {
      return field;
    }
  }
};

template <column_type Type>
struct column_maker {
  template <class Field>
  [[gnu::always_inline]] column<Type, Field> operator()(const char* name, Field&& field) const {
    return {name, std::forward<Field>(field)};
  }
};

namespace as {
inline constexpr column_maker<column_type::number> number;
inline constexpr column_maker<column_type::maybe> maybe;
inline constexpr column_maker<column_type::real> real;
inline constexpr column_maker<column_type::time> time;
inline constexpr column_maker<column_type::name> name;
inline constexpr column_maker<column_type::symbol> symbol;
inline constexpr column_maker<column_type::path> path;
inline constexpr column_maker<column_type::text> text;
inline constexpr column_maker<column_type::value> value;
inline constexpr column_maker<column_type::bytes> bytes;
}  // namespace as

}  // namespace kernlight::format
