#include "import/torch_events.hpp"

#include <algorithm>
#include <array>

#include "format/inputs.hpp"
#include "format/limits.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

constexpr std::size_t longest_inputs = 4096;

std::string_view take_input(std::string_view& list) {
  const std::string_view first = text::before(list, ";");
  list = text::after(list, ";");
  return first;
}

// "[8,16]" for a tensor, and "([8] [4])" for a list of them. Inlined into the reading of an event, this and the next
// make the build half a minute longer and the import no faster.
[[gnu::noinline, gnu::flatten]] void read_sizes(json::reader& json, std::string& out) {
  const std::size_t begin = out.size();
  std::size_t tensors = 0;
  const auto read_size = [&] {
    const std::string_view size = json.scalar();
    if (out.size() > longest_inputs) return;
    if (out.back() != '[') out += ',';
    out += size.substr(0, std::min(size.find_first_not_of("-0123456789"), std::size_t{20}));
  };
  out += '[';
  json.array([&] {
    if (json.peek() != '[') return read_size();
    if (++tensors > format::most_listed_tensors) return json.skip();
    out += tensors == 1 ? "[" : " [";
    json.array(read_size);
    out += ']';
  });
  out += tensors == 0 ? ']' : ')';
  if (tensors > 0) out[begin] = '(';
  if (tensors > format::most_listed_tensors) out.resize(begin);
}

[[gnu::noinline, gnu::flatten]] void read_words(json::reader& json, std::string& out) {
  json.array([&] {
    const std::string_view word = text::before(json.scalar(), ";");
    if (out.size() + word.size() < longest_inputs) out += word;
    if (out.size() < 2 * longest_inputs) out += ';';
  });
}

// Empty for what is no tensor. The trace has the names of C++.
std::string dtype_of(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 19> known = {{
      {"float", "float32"},
      {"double", "float64"},
      {"c10::Half", "float16"},
      {"bool", "bool"},
      {"int", "int32"},
      {"long", "int64"},
      {"long int", "int64"},
      {"long long", "int64"},
      {"__int64", "int64"},
      {"short", "int16"},
      {"short int", "int16"},
      {"signed char", "int8"},
      {"unsigned char", "uint8"},
      {"short unsigned int", "uint16"},
      {"unsigned int", "uint32"},
      {"long unsigned int", "uint64"},
      {"c10::complex<c10::Half>", "complex32"},
      {"c10::complex<float>", "complex64"},
      {"c10::complex<double>", "complex128"},
  }};
  for (const auto& [theirs, ours] : known) {
    if (type == theirs) return std::string(ours);
  }
  if (!type.starts_with("c10::")) return {};
  std::string lower;
  for (const unsigned char letter : type.substr(5))
    lower += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return lower;
}

// Empty unless it is an integer, a flag or a list of those.
std::string value_of(std::string_view spelled) {
  std::string out;
  while (!spelled.empty()) {
    const std::size_t flag = spelled.starts_with("True") ? 4 : spelled.starts_with("False") ? 5 : 0;
    if (flag == 0 && std::string_view("0123456789-[], ").find(spelled[0]) == std::string_view::npos) return {};
    if (spelled[0] != ' ') out += flag == 0 ? spelled[0] : flag == 4 ? '1' : '0';
    spelled.remove_prefix(std::max<std::size_t>(flag, 1));
  }
  return out.empty() ? out : "=" + out;
}

// The trace cuts the folders of sys.path from its files, so most libraries show only by their names.
bool is_library(std::string_view file) {
  constexpr std::string_view libraries =
      " torch torchgen functorch torchvision torchaudio torchrec triton numpy scipy sympy pandas PIL tqdm einops"
      " transformers accelerate datasets diffusers peft timm tokenizers lightning pytorch_lightning deepspeed apex"
      " flash_attn typing_extensions _distutils_hack _collections_abc _weakrefset abc argparse ast asyncio base64 "
      "bisect"
      " codecs collections concurrent contextlib copy copyreg ctypes dataclasses datetime dis encodings enum fnmatch"
      " fractions functools genericpath glob gzip hashlib heapq hmac importlib inspect json linecache logging"
      " multiprocessing numbers os pathlib pickle pkgutil posixpath pprint queue random re runpy selectors shutil "
      "signal"
      " socket sre_compile sre_parse string subprocess tempfile textwrap threading tokenize traceback types typing"
      " unittest uuid warnings weakref zipfile ";
  if (file.starts_with('<') || text::has_any(file, "-packages/ /lib/python torchinductor_")) return true;
  const std::string_view top = text::before(text::before(file, "/"), ".py");
  return !top.empty() && libraries.find(" " + std::string(top) + " ") != std::string_view::npos;
}

// Such as "nn.Module: Linear_0" or "train.py(12): forward".
torch_meaning meaning_of_frame(std::string_view name) {
  using format::name_role;
  if (name == "Python GC") return {.wait = format::wait_cause::garbage_collection};
  if (name.starts_with("nn.Module: ")) return {name_role::module, std::string(text::after(name, ": "))};
  const std::string_view place = text::before(name, "): ");
  const std::size_t open = place.rfind('(');
  if (place.size() == name.size() || open == std::string_view::npos || is_library(place.substr(0, open))) return {};
  return {name_role::line, std::string(place.substr(0, open)).append(":").append(place.substr(open + 1))};
}

}  // namespace

void torch_arguments::clear() {
  sizes.clear(), types.clear(), values.clear();
  sequence.reset();
  forward_thread = 0;
}

bool torch_arguments::read(std::string_view key, json::reader& json) {
  if (key == "Input Dims" || key == "Input dims") {
    json.array([&] {
      if (sizes.size() > longest_inputs) return json.skip();
      read_sizes(json, sizes);
      sizes += ';';
    });
  } else if (key == "Input type" || key == "Concrete Inputs") {
    read_words(json, key == "Input type" ? types : values);
  } else if (key == "Sequence number") {
    if (const std::int64_t number = json.integer().value_or(-1); number >= 0) sequence = number;
  } else if (key == "Fwd thread id") {
    forward_thread = static_cast<format::u64>(json.integer().value_or(0));
  } else {
    return false;
  }
  return true;
}

std::string torch_arguments::inputs(bool with_values) const {
  if (sizes.size() > longest_inputs) return {};
  std::string out;
  for (std::string_view left = sizes, types_left = types, values_left = values; !left.empty();) {
    const std::string_view shape = take_input(left), value = take_input(values_left);
    const std::string dtype = dtype_of(take_input(types_left));
    if (!dtype.empty() || shape != "[]") {
      out.append(dtype).append(shape);
    } else if (with_values) {
      out += value_of(value);
    }
    if (!left.empty()) out += ';';
  }
  return out;
}

bool torch_memory::read(std::string_view key, json::reader& json) {
  std::int64_t* into = key == "Bytes"             ? &change
                       : key == "Addr"            ? &address
                       : key == "Device Type"     ? &device_type
                       : key == "Device Id"       ? &device
                       : key == "Total Allocated" ? &allocated
                       : key == "Total Reserved"  ? &reserved
                                                  : nullptr;
  if (into != nullptr) *into = json.integer().value_or(-1);
  return into != nullptr;
}

std::optional<format::allocation> torch_memory::row(std::string_view event_name) const {
  using format::memory_action;
  constexpr std::int64_t cuda = 1;
  const bool has_failed = event_name == "[OutOfMemory]";
  if ((!has_failed && event_name != "[memory]") || device_type != cuda || allocated < 0 || reserved < 0 ||
      static_cast<format::u64>(device) >= format::max_devices) {
    return std::nullopt;
  }
  const auto bytes = static_cast<format::u64>(change);
  return format::allocation{.device = static_cast<format::u64>(device),
                            .action = has_failed   ? memory_action::fail
                                      : change < 0 ? memory_action::release
                                                   : memory_action::allocate,
                            .address = static_cast<format::u64>(address),
                            .bytes = change < 0 ? 0 - bytes : bytes,
                            .allocated = static_cast<format::u64>(allocated),
                            .reserved = static_cast<format::u64>(reserved)};
}

torch_meaning meaning_of_event(std::string_view category, std::string_view name, bool has_forward_thread) {
  using format::name_role;
  constexpr std::string_view node = "autograd::engine::evaluate_function: ";
  if (category == "python_function") return meaning_of_frame(name);
  if (category.empty() && (name == "np.asarray(jax.Array)" || name.ends_with("BlockHostUntilReady")))
    return {.wait = format::wait_cause::synchronization};
  if (category != "cpu_op" && category != "Operator" && category != "user_annotation") return {};
  if (name.starts_with(node)) return {name_role::backward, std::string(name.substr(node.size()))};
  const bool is_node = has_forward_thread || names_a_node(name);
  torch_meaning made{is_node ? name_role::backward : name_role::op, std::string(name)};
  made.is_profiler_step = name.starts_with("ProfilerStep#");
  if (name.ends_with(" (dynamo_timed)")) made.wait = format::wait_cause::compilation;
  if (category == "user_annotation" || made.is_profiler_step || made.wait || name.starts_with("Optimizer.") ||
      name.starts_with("enumerate(DataLoader)") || name == "DistributedDataParallel.forward")
    made.role = name_role::range;
  return made;
}

torch_meaning meaning_of_call(std::string_view name) {
  using format::wait_cause;
  if (!name.starts_with("cu") && !name.starts_with("hip")) return {};
  name.remove_prefix(name.starts_with("cuda") ? 4 : name.starts_with("hip") ? 3 : 2);
  const bool is_asynchronous = name.find("Async") != std::string_view::npos;
  if (name.find("Synchronize") != std::string_view::npos) return {.wait = wait_cause::synchronization};
  if (name.starts_with("Memcpy"))
    return {.wait = wait_cause::synchronization, .is_copy = true, .is_asynchronous = is_asynchronous};
  constexpr std::array<std::string_view, 15> allocations = {
      "Malloc",    "Free",       "HostAlloc",    "HostRegister",    "HostUnregister",
      "MemAlloc",  "MemFree",    "MemHostAlloc", "MemHostRegister", "MemHostUnregister",
      "MemCreate", "MemRelease", "MemMap",       "MemUnmap",        "MemSetAccess"};
  const auto begins = [&](std::string_view word) { return name.starts_with(word); };
  if (!is_asynchronous && std::ranges::any_of(allocations, begins)) return {.wait = wait_cause::allocation};
  return {};
}

call_effect effect_of_call(std::string_view name) {
  return text::has_any(name, "LaunchKernel LaunchCooperativeKernel GraphLaunch") ? call_effect::launch
         : text::has_any(name, "StreamBeginCapture")                             ? call_effect::begin_capture
         : text::has_any(name, "StreamEndCapture")                               ? call_effect::end_capture
                                                                                 : call_effect::none;
}

bool names_a_node(std::string_view name) {
  const bool is_cpp = name.find("::") != std::string_view::npos;
  return is_cpp ? name.starts_with("torch::autograd::")
                : name.substr(0, name.find_last_not_of("0123456789") + 1).ends_with("Backward");
}

}  // namespace kernlight::importers
