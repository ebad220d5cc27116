#include "torch/tensor_uses.hpp"

#include "torch/library.hpp"

namespace kernlight::torch {

bool identify_tensor(const void* tensor, format::memory_use use, record::u32 module) noexcept try {
  if (libtorch.shape_at == 0 || !record::wants_memory()) return false;
  const auto* held = abi::read<const abi::storage*>(tensor, abi::storage::within_tensor_at);
  if (held == nullptr || held->address == 0 || held->bytes <= 0 || held->place.type != abi::device::cuda ||
      held->place.index < 0) {
    return false;
  }
  record::add_memory_event({.address = held->address,
                            .bytes = static_cast<record::u64>(held->bytes),
                            .owner = module,
                            .device = static_cast<std::uint16_t>(held->place.index),
                            .action = format::memory_action::identify,
                            .use = use});
  return true;
} catch (const std::bad_alloc&) {
  record::count_loss(record::loss::memory);
  return false;
}

}  // namespace kernlight::torch
