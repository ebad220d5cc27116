#include "stream/names.hpp"

#include <cxxabi.h>

#include <array>
#include <memory>

#include "format/bytes.hpp"
#include "format/limits.hpp"
#include "text/scan.hpp"

namespace kernlight::stream {

void file_names::define(const format::name& name) {
  if (name.id >= format::max_names) throw format::malformed("a name's id is over the limit of 1,048,576");
  if (name.parent >= name.id) throw format::malformed("a path does not come after its parent");
  if (name.id >= entries_.size()) entries_.resize(name.id + 1);
  if (entries_[name.id].defined) return;
  // A parent that is defined later could otherwise make the path deeper than was checked.
  if (!entries_[name.parent].defined) {
    entries_[name.parent] = unknown_;
    entries_[name.parent].defined = true;
  }
  const std::uint32_t depth = entries_[name.parent].depth + 1;
  if (depth > format::max_path_depth) throw format::malformed("a path is deeper than the limit of 1024");
  if (bytes_ + name.text.size() > format::max_name_bytes)
    throw format::malformed("the names are over the limit of 256 MiB");
  bytes_ += name.text.size();
  entries_[name.id] = {std::string(name.text), static_cast<std::uint32_t>(name.parent), depth, name.role, true};
}

std::string file_names::joined(u64 path) const {
  const entry& step = (*this)[path];
  return step.parent == 0 ? step.text : joined(step.parent) + "/" + step.text;
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") || symbol.find('\0') != std::string::npos) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                         std::free);
  return name ? name.get() : symbol;
}

bool is_collective(std::string_view kernel) {
  // Without the arguments of its template and its parameters, which may name anything.
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  if (kernel.starts_with("void ")) kernel.remove_prefix(5);
  if (kernel.starts_with(unnamed)) kernel.remove_prefix(unnamed.size());
  const std::string_view function = kernel.substr(0, kernel.find_first_of("<("));
  if (function.starts_with("nccl") || function.starts_with("rccl") || function.starts_with("msccl")) return true;
  if (function.starts_with("triton_") || text::has_any(function, "layout")) return false;
  return text::has_any(function, "deep_ep:: dpsk::ep::") || text::has_any(function, "nvshmem _on_stream_kernel") ||
         text::has_any(function, "symmetric_memory:: multimem_ _shot_all_reduce") ||
         text::has_any(function, "cross_device_reduce quickreduce allreduce_fusion ShotAllReduce");
}

std::string transfer_name(const format::transfer& transfer) {
  const auto place = [](format::memory kind) -> std::string {
    constexpr std::array words = {"unknown", "pageable", "pinned", "device", "array", "managed", "peer"};
    return words[static_cast<std::size_t>(kind) < words.size() ? static_cast<std::size_t>(kind) : 0];
  };
  if (transfer.operation == format::operation::memset) return "memset " + place(transfer.destination);
  return "copy " + place(transfer.source) + " to " + place(transfer.destination);
}

}  // namespace kernlight::stream
