// What kernlight knows of PyTorch's binary interface, which PyTorch does not promise. It holds for release builds of
// the versions below, and tests/python/torch_layout.cpp checks it against the installed headers.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace kernlight::torch::abi {

inline constexpr unsigned major_version = 2, oldest_minor = 9, newest_minor = 16;

template <class Field>
[[gnu::always_inline]] inline Field read(const void* object, std::size_t offset) {
  Field field;
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(object) + offset, sizeof field);
  return field;
}

// An argument of an operator: c10::IValue.
struct value {
  enum : std::uint8_t { tensor = 1, integer = 5, flag = 10, tuple = 11, string = 12, list = 14 };
  static constexpr std::size_t items_at = 16;  // within a list, a tuple or a string

  union {
    const void* object;
    std::int64_t number;
    bool is_set;
  };
  std::uint32_t tag;

  [[nodiscard]] std::span<const value> items() const {
    return {read<const value*>(object, items_at), read<const value*>(object, items_at + 8)};
  }
  // Those of a tuple of at most three, which follow their number. A longer one gives none.
  [[nodiscard]] std::span<const value> members() const {
    return {reinterpret_cast<const value*>(static_cast<const char*>(object) + items_at + 8),
            read<std::size_t>(object, items_at)};
  }
  [[nodiscard]] std::string_view text() const {
    if (tag != string) return {};
    return *reinterpret_cast<const std::string*>(static_cast<const char*>(object) + items_at);
  }
};

// The part of a c10::TensorImpl that begins with its sizes. Where that is differs among versions.
struct tensor_shape {
  static constexpr std::size_t most_inline = 5;

  std::size_t dimensions;
  union {
    const std::int64_t* elsewhere;
    std::array<std::int64_t, 2 * most_inline> sizes_then_strides;
  };
  std::int64_t storage_offset, elements;
  std::uint16_t dtype;
  std::array<std::uint8_t, 3> device;
  std::array<std::uint8_t, 3> flags;

  // Not so for a nested or symbolic tensor, or a subclass that answers for itself.
  [[nodiscard]] bool has_sizes() const { return (flags[1] & 8) == 0; }
  [[nodiscard]] std::span<const std::int64_t> sizes() const {
    return {dimensions <= most_inline ? sizes_then_strides.data() : elsewhere, dimensions};
  }
};

// c10::Device.
struct device {
  static constexpr std::int8_t cuda = 1;
  std::int8_t type, index;
};

// The beginning of a c10::StorageImpl.
struct storage {
  static constexpr std::size_t within_tensor_at = 16;  // of a pointer to it, which may be null

  std::array<std::uint64_t, 2> counts;
  std::uint64_t address;
  std::array<std::uint64_t, 2> deleter;
  device place;
  std::int64_t bytes;  // negative if they are symbolic
};

// The beginning of a c10d::Backend.
struct backend {
  std::array<std::uint64_t, 2> counts;
  int rank, size, debug_level;
  std::string name, description;
};

// By the number of c10::ScalarType.
inline constexpr auto dtype_names = std::to_array<std::string_view>({"uint8",
                                                                     "int8",
                                                                     "int16",
                                                                     "int32",
                                                                     "int64",
                                                                     "float16",
                                                                     "float32",
                                                                     "float64",
                                                                     "complex32",
                                                                     "complex64",
                                                                     "complex128",
                                                                     "bool",
                                                                     "qint8",
                                                                     "quint8",
                                                                     "qint32",
                                                                     "bfloat16",
                                                                     "quint4x2",
                                                                     "quint2x4",
                                                                     "bits1x8",
                                                                     "bits2x4",
                                                                     "bits4x2",
                                                                     "bits8",
                                                                     "bits16",
                                                                     "float8_e5m2",
                                                                     "float8_e4m3fn",
                                                                     "float8_e5m2fnuz",
                                                                     "float8_e4m3fnuz",
                                                                     "uint16",
                                                                     "uint32",
                                                                     "uint64",
                                                                     "uint1",
                                                                     "uint2",
                                                                     "uint3",
                                                                     "uint4",
                                                                     "uint5",
                                                                     "uint6",
                                                                     "uint7",
                                                                     "int1",
                                                                     "int2",
                                                                     "int3",
                                                                     "int4",
                                                                     "int5",
                                                                     "int6",
                                                                     "int7",
                                                                     "float8_e8m0fnu",
                                                                     "float4_e2m1fn_x2"});

// at::RecordScope.
enum class scope : std::uint8_t { function = 0, backward = 1, user = 7, count = 10 };

// An at::RecordFunction.
struct call {
  static constexpr std::size_t thread_at = 88, scope_at = 96, name_at = 160, name_kind_at = 192, sequence_at = 200,
                               inputs_at = 208, forward_thread_at = 304, is_async_at = 320;

  [[nodiscard]] std::uint64_t thread() const { return read<std::uint64_t>(this, thread_at); }
  [[nodiscard]] scope kind() const { return read<scope>(this, scope_at); }
  // That of an operator of the dispatcher. Null for a call that is named by a text.
  [[nodiscard]] const void* schema() const {
    return read<std::uint8_t>(this, name_kind_at) == 1 ? read<const void*>(this, name_at) : nullptr;
  }
  // Negative if it has none.
  [[nodiscard]] std::int64_t sequence() const { return read<std::int64_t>(this, sequence_at); }
  // Only at its start.
  [[nodiscard]] std::span<const value> inputs() const {
    return {read<const value*>(this, inputs_at), read<std::size_t>(this, inputs_at + 8)};
  }
  [[nodiscard]] std::uint64_t forward_thread() const { return read<std::uint64_t>(this, forward_thread_at); }
  [[nodiscard]] bool is_async() const { return read<bool>(this, is_async_at); }
};

// at::ObserverContext, which PyTorch keeps for us from a call's start to its end, and then deletes.
struct context {
  virtual ~context() = default;
};

// at::RecordFunctionCallback.
struct callback {
  std::unique_ptr<context> (*start)(const call&) = nullptr;
  void (*end)(const call&, context*) = nullptr;
  double probability = 1;
  std::array<bool, static_cast<std::size_t>(scope::count)> scopes{};
  bool needs_inputs = false, needs_outputs = false, needs_ids = false;
};

}  // namespace kernlight::torch::abi
