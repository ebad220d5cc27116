#pragma once

#include <optional>

#include <kernlight/hook.hpp>

#include "cuda/libraries.hpp"

namespace kernlight::cuda {

// What a hook is shown of a driver call that launches a kernel or a graph.
launch_metadata describe_launch(CUpti_CallbackId id, const CUpti_CallbackData& call);
// 0 for what is no launch, and the most for a graph.
std::uint64_t ctas_of(CUpti_CallbackId id, const CUpti_CallbackData& call);

struct launch_stream {
  CUstream handle = nullptr;
  bool is_per_thread = false;

  // Such a handle names another stream in each context, and on each thread if it is per thread.
  [[nodiscard]] bool is_default() const { return reinterpret_cast<std::uintptr_t>(handle) <= 2; }
};

// Of a kernel or a graph.
std::optional<launch_stream> stream_of(CUpti_CallbackId id, const CUpti_CallbackData& call);

}  // namespace kernlight::cuda
