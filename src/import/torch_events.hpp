// What the events of a torch.profiler trace mean, by their categories, names and arguments.
#pragma once

#include <optional>
#include <string>

#include "format/records.hpp"
#include "json/reader.hpp"

namespace kernlight::importers {

// The arguments of an operator's event. Each text has a ";" after each input.
struct torch_arguments {
  void clear();
  // False, with nothing read, if the key is not one of these.
  bool read(std::string_view key, json::reader& json);
  // As format/inputs.hpp has them.
  [[nodiscard]] std::string inputs(bool with_values) const;

  std::string sizes, types, values;
  std::optional<format::u64> sequence;
  format::u64 forward_thread = 0;  // by PyTorch's own count. Only nodes of autograd have one
};

// The arguments of a "[memory]" or an "[OutOfMemory]" event.
struct torch_memory {
  bool read(std::string_view key, json::reader& json);
  // Without its time and site. Nothing for any other event, and for the host's memory.
  [[nodiscard]] std::optional<format::allocation> row(std::string_view event_name) const;

  std::int64_t device_type = 0, device = 0, address = 0, change = 0, allocated = -1, reserved = 0;
};

struct torch_meaning {
  format::name_role role = format::name_role::text;  // `text` if it is no step of a site
  std::string text;                                  // of that step. A module has the trace's name for it
  std::optional<format::wait_cause> wait;
  bool is_copy = false, is_asynchronous = false;  // whether a copy waits depends on its memory
  bool is_profiler_step = false;
};

torch_meaning meaning_of_event(std::string_view category, std::string_view name, bool has_forward_thread);
// Of a call of CUDA's runtime or driver.
torch_meaning meaning_of_call(std::string_view name);

enum class call_effect : std::uint8_t { none, launch, begin_capture, end_capture };
call_effect effect_of_call(std::string_view name);

// Whether it is spelled like a node of autograd. Only that tells in the oldest traces.
bool names_a_node(std::string_view name);

}  // namespace kernlight::importers
