#include "torch/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include "format/inputs.hpp"
#include "record/names.hpp"
#include "torch/library.hpp"

namespace kernlight::torch {
namespace {

using record::u32;
using record::u64;

constexpr u64 most_texts = 1U << 15, most_text_bytes = 8U << 20;

// Each has the upper bits of a hash, and a name's id below them. Threads may add a few past the bound, never so many
// that it fills.
constexpr u64 id_bits = format::max_names - 1;
std::array<std::atomic<u64>, 2 * most_texts> known_inputs;
std::atomic<u64> text_count = 0, text_bytes = 0;

struct hasher {
  void mark(char sign) { number(0x5100 + sign); }
  void dtype(unsigned type) { number(0x7300 + type); }
  void number(std::int64_t value) {
    hash = (hash ^ static_cast<u64>(value)) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 32;
  }
  void numbers(const auto& all, auto&& number_of) {
    for (const auto& each : all) number(number_of(each));
    number(-0x9500 - std::ssize(all));
  }
  u64 hash = 1;
};

struct printer {
  void mark(char sign) { text += sign; }
  void dtype(unsigned type) { text += type < abi::dtype_names.size() ? abi::dtype_names[type] : "unknown"; }
  void number(std::int64_t value) { text += fmt::format_int(value).c_str(); }
  void numbers(const auto& all, auto&& number_of) {
    mark('[');
    for (const auto& each : all) {
      if (&each != all.data()) mark(',');
      number(number_of(each));
    }
    mark(']');
  }
  std::string text;
};

[[gnu::always_inline]] inline void put_tensor(const abi::value& input, auto& out) {
  if (input.tag != abi::value::tensor || input.object == libtorch.undefined_tensor) return;
  const abi::tensor_shape& shape = libtorch.shape_of(input.object);
  out.dtype(shape.dtype);
  if (shape.has_sizes()) out.numbers(shape.sizes(), std::identity());
}

bool is_number(const abi::value& input) { return input.tag == abi::value::integer || input.tag == abi::value::flag; }

std::int64_t number_of(const abi::value& input) {
  return input.tag == abi::value::flag ? std::int64_t{input.is_set} : input.number;
}

void put_list(const abi::value& input, bool with_values, auto& out) {
  const std::span<const abi::value> items = input.items();
  if (items.empty() || items.size() > format::most_listed_tensors) return;
  if (items[0].tag == abi::value::tensor && libtorch.is_tensor_list(&input)) {
    for (const abi::value& each : items) {
      out.mark(&each == items.data() ? '(' : ' ');
      put_tensor(each, out);
    }
    out.mark(')');
  } else if (with_values && std::ranges::all_of(items, is_number)) {
    out.mark('=');
    out.numbers(items, number_of);
  }
}

[[gnu::always_inline]] inline void put_inputs(std::span<const abi::value> inputs, bool with_values, auto& out) {
  for (const abi::value& each : inputs) {
    if (&each != inputs.data()) out.mark(';');
    if (each.tag == abi::value::tensor) {
      put_tensor(each, out);
    } else if (each.tag == abi::value::list) {
      put_list(each, with_values, out);
    } else if (with_values && is_number(each)) {
      out.mark('=');
      out.number(number_of(each));
    }
  }
}

[[gnu::noinline]] u32 intern_inputs(std::span<const abi::value> inputs, bool with_values) {
  printer out;
  put_inputs(inputs, with_values, out);
  if (out.text.size() > format::max_text_bytes) out.text.clear();
  ++text_count;
  text_bytes += out.text.size();
  return out.text.empty() ? 0 : record::names.intern(out.text);
}

}  // namespace

u32 name_of_inputs(std::span<const abi::value> inputs, bool with_values, void (*on_full)()) {
  if (inputs.empty()) return 0;
  hasher out;
  put_inputs(inputs, with_values, out);
  const u64 tag = (out.hash | u64{1} << 63) & ~id_bits;
  for (u64 at = out.hash;; ++at) {
    std::atomic<u64>& slot = known_inputs[at % known_inputs.size()];
    u64 held = slot.load(std::memory_order_acquire);
    if ((held & ~id_bits) == tag) [[likely]]
      return static_cast<u32>(held & id_bits);
    if (held != 0) continue;
    if (text_count >= most_texts || text_bytes >= most_text_bytes) return on_full(), 0;
    const u32 id = intern_inputs(inputs, with_values);
    slot.compare_exchange_strong(held, tag | id, std::memory_order_release);
    return id;
  }
}

}  // namespace kernlight::torch
