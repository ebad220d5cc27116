#include "topics/kernels/kinds.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "stream/names.hpp"
#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

bool is_in_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

using text::has_any;

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_in_word);
    end = std::find_if_not(start, text.end(), is_in_word);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

// The first name in the text that is no namespace, type of element or further wrapper.
std::string_view first_telling_word(std::string_view text) {
  constexpr std::string_view wrappers =
      "UnaryFunctor BinaryFunctor gpu_kernel_impl ReduceOp func_wrapper Metadata OpaqueType TensorIterator BFloat16 "
      "Half";
  for (const std::string_view word : words_of(text)) {
    const bool is_namespace = word.end() != text.end() && *word.end() == ':';
    const bool is_plain = word.find_first_of("_ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string_view::npos;
    if (!is_plain && !is_namespace && !word.starts_with("__") && !word.ends_with("_t") && !has_any(word, wrappers))
      return word;
  }
  return {};
}

// A few of its words that one of the others lacks, such as " (BFloat16)".
std::string own_words(std::string_view kernel, const std::vector<std::string_view>& others) {
  constexpr std::size_t most = 3;
  std::vector<std::string_view> own;
  for (const std::string_view word : words_of(kernel)) {
    const auto lacks = [&](std::string_view other) { return other.find(word) == std::string_view::npos; };
    if (own.size() < most && word.size() > 3 && std::ranges::count(own, word) == 0 &&
        std::ranges::any_of(others, lacks))
      own.push_back(word);
  }
  return own.empty() ? "" : fmt::format(" ({})", fmt::join(own, ", "));
}

// The demangler refuses a name of over 1,024 bytes. Such a one is a template, which its first argument tells best.
std::string outline_of_mangled(std::string_view symbol) {
  std::string outline;
  for (std::size_t at = 0, depth = 0; at < symbol.size() && depth < 2;) {
    std::size_t size = 0;
    const auto [end, error] = std::from_chars(&symbol[at], symbol.data() + symbol.size(), size);
    if (error == std::errc()) {
      at = static_cast<std::size_t>(end - symbol.data());
      outline += fmt::format("::{}", symbol.substr(at, size));
      at += std::min(size, symbol.size());
    } else if (symbol[at] == 'S') {
      at = std::min(symbol.find('_', at), symbol.size());  // it stands for an earlier name
    } else if (symbol[at++] == 'I') {
      outline += '<', ++depth;
    }
  }
  return outline;
}

}  // namespace

std::string short_name(std::string_view kernel) {
  if (kernel.starts_with("_Z") && kernel.size() > 1024) return short_name(outline_of_mangled(kernel));
  std::string outside;
  std::size_t depth = 0;
  for (const char letter : kernel) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) outside += letter;
    if ((letter == '>' || letter == ')') && depth > 0) --depth;
  }
  outside.erase(0, outside.find_last_of(": ") + 1);
  if (outside.empty()) return std::string(kernel);
  const bool is_only_a_shell = outside == "Kernel" || outside == "Kernel2" || outside == "device_kernel";
  if (!is_only_a_shell && outside != "reduce_kernel" && !has_any(outside, "elementwise multi_tensor_apply"))
    return outside;
  const std::string inner(first_telling_word(text::after(kernel, outside + "<")));
  return inner.empty() ? outside : is_only_a_shell ? inner : outside + "<" + inner + ">";
}

std::map<std::string_view, std::string> labels_of(const std::vector<std::string_view>& kernels) {
  std::map<std::string, std::vector<std::string_view>> by_short_name;
  for (const std::string_view each : kernels) by_short_name[short_name(each)].push_back(each);
  std::map<std::string_view, std::string> labels;
  for (const auto& [name, alike] : by_short_name) {
    std::map<std::string, std::vector<std::string_view>> by_label;
    for (const std::string_view kernel : alike) by_label[name + own_words(kernel, alike)].push_back(kernel);
    for (const auto& [label, sharing] : by_label) {
      if (sharing.size() == 1) labels[sharing[0]] = label;
    }
  }
  return labels;
}

std::string_view class_of(std::string_view kernel) {
  // The first that has a part of the short name. Triton's generated kernels list their operators after their kind.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> classes = {{
      {"elementwise", "triton_poi_"},
      {"reduction", "triton_red_ triton_per_"},
      {"attention", "attention attn flash fmha sdpa"},
      {"layout", "nchwtonhwc nhwctonchw transpose catarray"},
      {"convolution", "fprop dgrad wgrad convolve convolution conv1d conv2d conv3d scudnn winograd implicitgemm"},
      {"matmul", "gemm gemv matmul nvjet cijk_ splitkreduce"},
      {"optimizer", "adam sgd"},
      {"normalization",
       "layer_norm layernorm rms_norm rmsnorm batch_norm group_norm groupnorm bn_fw bn_bw gammabeta softmax"},
      {"indexing", "embedding gather scatter index_ indexselect indexing"},
      {"elementwise", "elementwise multi_tensor_apply dropout"},
      {"reduction", "reduce _pool"},
  }};
  if (stream::is_collective(kernel)) return "communication";
  std::string name = short_name(kernel);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const auto found = std::ranges::find_if(classes, [&](const auto& each) { return has_any(name, each.second); });
  return found == classes.end() ? "other" : found->first;
}

bool has_a_library_name(std::string_view kernel) {
  const std::string_view plain = kernel.substr(kernel.starts_with("void ") ? 5 : 0);
  const std::string function = "^" + std::string(text::before(text::before(plain, "("), "<"));
  const auto has = [&](std::string_view words) { return text::has_any(function, words); };
  return has("^at::native:: ^at_cuda_detail:: ^pytorch_flash:: ^fmha_cutlass ^flash:: ^cutlass ^cub:: ^thrust:: "
             "^nvjet_ "
             "_xmma_ cublas cudnn cusparse cusolver ^magma ^nccl ^gemv2 ^gemvx ^internal::gemvx ^gemvNSP_ "
             "^splitKreduce_ "
             "^regular_fft ^vector_fft ^triton_poi_ ^triton_red_ ^triton_per_ ^triton_tem_ ^triton_for_ "
             "^gemm_fusion") ||
         (has("^volta_ ^turing_ ^ampere_") && has("gemm")) || (has("^loop_ ^input_") && has("_fusion"));
}

}  // namespace kernlight::topics
