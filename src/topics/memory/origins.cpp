#include "topics/memory/origins.hpp"

#include <fmt/format.h>

#include "code/host_code.hpp"
#include "subprocess/spawn.hpp"
#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_looked_up = 64;

std::string_view call_of(format::allocator from) {
  switch (from) {
    case format::allocator::device: return "cudaMalloc";
    case format::allocator::pool: return "cudaMallocAsync";
    case format::allocator::mapped: return "cuMemMap";
    case format::allocator::managed: return "cudaMallocManaged";
    case format::allocator::pinned: return "cudaHostAlloc";
    default: return "";
  }
}

std::string function_of(const code::native_frame& frame) {
  std::string name = stream::demangle(frame.function);
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  if (name.starts_with(unnamed)) name.erase(0, unnamed.size());
  return std::string(name.empty() ? code::base_name(frame.file) : text::before(name, "("));
}

}  // namespace

// Only the very file that was recorded can say, and only if it was built with -g.
const code::origin& origin_places::lines_of(u64 id) {
  const auto [entry, is_new] = lines_.try_emplace(id);
  const code::native_frame frame = code::native_frame::parse(in_.names[id].text);
  if (!is_new || lines_.size() > most_looked_up || frame.stamp == 0 || !frame.file.starts_with('/') ||
      code::native_frame::at(frame.file, frame.offset).stamp != frame.stamp) {
    return entry->second;
  }
  const auto said = subprocess::run_quietly({"addr2line", "-i", "-e", frame.file, fmt::format("{:#x}", frame.offset)});
  const std::string output = said ? said->output : "";
  for (const std::string_view each : text::lines_of(output)) {
    const std::size_t colon = each.rfind(':');
    const u64 line = colon == std::string_view::npos ? 0 : text::leading_number(each.substr(colon + 1)).value_or(0);
    if (line != 0) entry->second.push_back({std::string(each.substr(0, colon)), line});
  }
  return entry->second;
}

// The innermost frame may be a helper through which all allocations go, so its caller is named too.
void origin_places::add_native_caller(u64 frames, memory_place& place) {
  const stream::file_names::entry& innermost = in_.names[frames];
  place.what += " by " + function_of(code::native_frame::parse(innermost.text));
  const code::source_line* line = place.file.empty() ? code::users_line(lines_of(frames)) : nullptr;
  if (line != nullptr) place.file = line->file, place.line = line->line;
  const std::string outer = function_of(code::native_frame::parse(in_.names[innermost.parent].text));
  if (innermost.parent == 0) return;
  const code::source_line* call = code::users_line(lines_of(innermost.parent));
  place.what += fmt::format(" (called from {})", call != nullptr ? call->label() : outer);
}

memory_place origin_places::operator()(const block_origin& origin) {
  const stream::site& at = in_.sites[origin.site];
  const format::name_role owner = in_.names[origin.owner].role;
  const stream::site& holder = owner == format::name_role::module ? in_.sites[origin.owner] : at;
  memory_place place{std::string(call_of(origin.from)), stream::without_numbers(holder.module_path())};
  if (place.module.empty()) place.module = holder.module_class();
  if (const auto source = at.source()) place.file = source->file, place.line = source->line;
  place.is_backward = at.backward != nullptr;
  if (owner == format::name_role::native) add_native_caller(origin.owner, place);
  if (place.what.empty() && at.outermost_op != nullptr && owner != format::name_role::module)
    place.what = at.outermost_op->text;
  if (place.module.empty() && at.optimizer != nullptr) place.module = "the optimizer";
  return place;
}

}  // namespace kernlight::topics
