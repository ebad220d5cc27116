// The blocks of PyTorch's caching allocator.
#pragma once

namespace kernlight::detail {

// Call it once PyTorch is loaded and known. It stays for the life of the process, and costs a few nanoseconds an
// allocation while no session wants memory.
void watch_torch_allocator();

}  // namespace kernlight::detail
