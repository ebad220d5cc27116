// Records the collectives that PyTorch hands to Gloo.
#pragma once

namespace kernlight::detail {

// Call it once PyTorch's layout is known. False if this build has Gloo, and it cannot be followed.
bool watch_torch_gloo();

}  // namespace kernlight::detail
