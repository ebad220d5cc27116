#include "cuda/callers.hpp"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "code/host_code.hpp"
#include "record/names.hpp"
#include "text/scan.hpp"

namespace kernlight::cuda {
namespace {

constexpr std::size_t most_unwound = 32, most_kept = 2, most_searched = 6;

struct return_address {
  std::uintptr_t value = 0;
  const std::uintptr_t* slot = nullptr;  // on the stack
};

struct code_place {
  enum : std::uint8_t { cuda, caching_allocator, library, program } whose = program;
  std::string file, text;
};

std::pair<std::string, std::uintptr_t> file_and_offset(std::uintptr_t address) {
  std::pair<const char*, std::uintptr_t> found{nullptr, address};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*unused*/, void* data) {
        auto& [file, offset] = *static_cast<std::pair<const char*, std::uintptr_t>*>(data);
        for (const auto& each : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (each.p_type != PT_LOAD || offset - info->dlpi_addr - each.p_vaddr >= each.p_memsz) continue;
          file = info->dlpi_name, offset -= info->dlpi_addr;
          return 1;
        }
        return 0;
      },
      &found);
  if (found.first == nullptr) return {};
  std::error_code ignored;
  return {std::filesystem::canonical(*found.first == '\0' ? "/proc/self/exe" : found.first, ignored), found.second};
}

// nvcc links the runtime into the program, and the templates of its headers and of Thrust's are compiled there.
bool is_cudas_function(std::string_view name) {
  const bool is_call = name.starts_with("cuda") && text::has_any(name, "Malloc Alloc Register");
  return is_call || name.starts_with("__cudart") || name.starts_with("libcudart_") ||
         (name.starts_with("_Z") && text::has_any(name, "cudaMalloc cudaHostAlloc")) || name.starts_with("_ZN6thrust");
}

// The symbols of an installed package are many, and its user can change none of them.
code_place find_place(std::uintptr_t address) {
  const auto [file, offset] = file_and_offset(address - 1);
  const std::string name = std::filesystem::path(file).filename();
  if (text::has_any(name, "libcuda.so libcudart libcupti libkernlight")) return {code_place::cuda};
  if (name.starts_with("libc10_cuda"))
    return {code_place::caching_allocator, file, code::native_frame{{}, name}.text()};
  if (text::has_any(file, "-packages/") || name.starts_with("libpython") || name.starts_with("python"))
    return {code_place::library, file, code::native_frame{{}, name}.text()};
  const code::native_frame frame = code::native_frame::at(file, offset);
  return {is_cudas_function(frame.function) ? code_place::cuda : code_place::program, file, frame.text()};
}

struct known_stack {
  pthread_t thread{};
  const void* top = nullptr;
  std::vector<return_address> returns;
  native_caller caller;

  // The slots are within the thread's stack, above its present top.
  [[gnu::no_sanitize("address")]] [[nodiscard]] bool is_at(const void* present_top) const {
    if (top != present_top || thread != pthread_self()) return false;
    for (const return_address& each : returns) {  // NOLINT(readability-use-anyofallof): a lambda would be sanitized
      if (*each.slot != each.value) return false;
    }
    return true;
  }
};

struct known_callers {
  sync::mutex mutex;
  std::map<std::uintptr_t, code_place> places GUARDED_BY(mutex);
  std::vector<known_stack> stacks GUARDED_BY(mutex);
};
known_callers& callers = *new known_callers;

const code_place& place_at(std::uintptr_t address) {
  {
    const sync::guard lock(callers.mutex);
    if (const auto known = callers.places.find(address); known != callers.places.end()) return known->second;
  }
  code_place found = find_place(address);
  const sync::guard lock(callers.mutex);
  return callers.places.try_emplace(address, std::move(found)).first->second;
}

// The addresses that it has looked at are left in `stack`. A pool with an allocator of the program's has that between
// PyTorch's and CUDA.
native_caller judge(std::vector<return_address>& stack) {
  std::vector<const code_place*> kept;
  native_caller found;
  std::size_t looked = 0;
  for (std::size_t outside = 0; looked < stack.size() && outside < most_searched && !found.is_caching_allocator;) {
    const code_place& place = place_at(stack[looked++].value);
    if (place.whose == code_place::cuda) continue;
    found.is_caching_allocator = place.whose == code_place::caching_allocator;
    if (outside++ == kept.size() && (kept.empty() || (place.whose == code_place::program &&
                                                      place.file == kept[0]->file && kept.size() < most_kept)))
      kept.push_back(&place);
  }
  stack.resize(looked);
  for (auto each = kept.rbegin(); each != kept.rend(); ++each)
    found.frames = record::names.intern(found.frames, format::name_role::native, (*each)->text);
  return found;
}

std::vector<return_address> unwind() {
  std::vector<return_address> stack;
  stack.reserve(most_unwound);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* data) {
        auto& all = *static_cast<std::vector<return_address>*>(data);
        if (_Unwind_GetIP(frame) == 0) return _URC_END_OF_STACK;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        all.push_back({_Unwind_GetIP(frame), reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(frame)) - 1});
        return all.size() < most_unwound ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &stack);
  return stack;
}

}  // namespace

// To unwind takes several times as long as cudaMallocAsync, so a stack is first compared with those that were unwound.
[[gnu::noinline]] native_caller caller_of_cuda() {
  constexpr std::size_t most_remembered = 256;
  const void* top = __builtin_frame_address(0);
  {
    const sync::guard lock(callers.mutex);
    for (const known_stack& each : callers.stacks) {
      if (each.is_at(top)) return each.caller;
    }
  }
  known_stack made{pthread_self(), top, unwind()};
  made.caller = judge(made.returns);
  std::erase_if(made.returns, [&](const return_address& each) { return std::less<const void*>()(each.slot, top); });
  std::ranges::reverse(made.returns);  // the outermost differ most often
  const sync::guard lock(callers.mutex);
  if (callers.stacks.size() == most_remembered) callers.stacks.erase(callers.stacks.begin());
  return callers.stacks.emplace_back(std::move(made)).caller;
}

}  // namespace kernlight::cuda
