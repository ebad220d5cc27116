#include "topics/operators/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace kernlight::topics {
namespace {

double real(format::u64 number) { return static_cast<double>(number); }

// An input that a call lacks reads as none.
class operand_list {
 public:
  explicit operand_list(std::string_view inputs) : all_(operands_of(inputs)) {}
  const operand& operator[](std::size_t at) const { return at < all_.size() ? all_[at] : none_; }

 private:
  std::vector<operand> all_;
  operand none_;
};

arithmetic of_matmul(const operand& left, const operand& right) {
  if (left.sizes.size() < 2 || right.sizes.empty()) return {};
  const product sizes{left.size_from_end(2), left.size_from_end(1), left.size_from_end(0),
                      right.sizes.size() == 1 ? 1 : right.size_from_end(0)};
  return {2 * left.elements() * real(sizes.n), left.bits(), sizes};
}

// Each element of the smaller side meets one slice of the weights. That side is the output, unless it is transposed.
arithmetic of_convolution(const operand& weight, double elements, double passes) {
  if (weight.sizes.empty() || weight.sizes[0] == 0) return {};
  return {2 * passes * elements * weight.elements() / real(weight.sizes[0]), weight.bits()};
}

arithmetic of_forward_convolution(const operand_list& in) {
  const operand &image = in[0], &weight = in[1], &stride = in[3], &padding = in[4], &dilation = in[5];
  if (in[6].is_set()) return of_convolution(weight, image.elements(), 1);
  if (weight.sizes.size() < 3 || image.sizes.size() != weight.sizes.size() || !stride.is_set() ||
      padding.values.empty() || dilation.values.empty())
    return {};
  double outputs = real(image.sizes[0]) * real(weight.sizes[0]);
  for (std::size_t axis = 0; axis + 2 < weight.sizes.size(); ++axis) {
    const auto of = [&](const operand& list) { return real(list.values[std::min(axis, list.values.size() - 1)]); };
    const double room =
        real(image.sizes[axis + 2]) + 2 * of(padding) - of(dilation) * (real(weight.sizes[axis + 2]) - 1);
    outputs *= std::max(0.0, std::floor((room - 1) / std::max(1.0, of(stride))) + 1);
  }
  return of_convolution(weight, outputs, 1);
}

arithmetic of_backward_convolution(const operand_list& in) {
  const operand& wanted = in[10];  // the gradients of the input, the weights and the bias
  const double passes = wanted.values.empty() ? 2 : (wanted.is_set(0) ? 1 : 0) + (wanted.is_set(1) ? 1 : 0);
  return of_convolution(in[2], in[in[7].is_set() ? 1 : 0].elements(), passes);
}

// The backward pass computes the scores again, and then four products.
arithmetic of_attention(const operand_list& in, bool is_backward, std::size_t causal_at) {
  const std::size_t first = is_backward ? 1 : 0;
  const operand &query = in[first], &key = in[first + 1];
  const double width = real(query.size_from_end(0)), value_width = real(in[first + 2].size_from_end(0));
  if (query.sizes.size() < 3 || width == 0) return {};
  const double scores = query.elements() / width * real(key.size_from_end(1));
  const bool is_halved = in[causal_at].is_set() && query.size_from_end(1) == key.size_from_end(1);
  return {(is_halved ? 1 : 2) * scores * (is_backward ? 3 * width + 2 * value_width : width + value_width),
          query.bits()};
}

arithmetic of_aten(std::string_view op, std::string_view inputs) {
  using entry = std::pair<std::string_view, std::size_t>;
  // With the place of the first factor.
  constexpr auto matmuls = std::to_array<entry>({{"mm", 0},
                                                 {"bmm", 0},
                                                 {"mv", 0},
                                                 {"_scaled_mm", 0},
                                                 {"_scaled_mm_v2", 0},
                                                 {"_int_mm", 0},
                                                 {"addmm", 1},
                                                 {"addmm_", 1},
                                                 {"addmv", 1},
                                                 {"_addmm_activation", 1},
                                                 {"addbmm", 1},
                                                 {"baddbmm", 1},
                                                 {"baddbmm_", 1}});
  // With the place of `is_causal`.
  constexpr auto attentions = std::to_array<entry>({{"flash_attention", 4},
                                                    {"flash_attention_backward", 11},
                                                    {"flash_attention_for_cpu", 4},
                                                    {"flash_attention_for_cpu_backward", 7},
                                                    {"efficient_attention", 6},
                                                    {"efficient_attention_backward", 11},
                                                    {"cudnn_attention", 6},
                                                    {"cudnn_attention_backward", 14}});
  constexpr std::string_view fused = "_scaled_dot_product_";
  if (op == "convolution") return of_forward_convolution(operand_list(inputs));
  if (op == "convolution_backward") return of_backward_convolution(operand_list(inputs));
  if (const auto* found = std::ranges::find(matmuls, op, &entry::first); found != matmuls.end()) {
    const operand_list in(inputs);
    return of_matmul(in[found->second], in[found->second + 1]);
  }
  if (!op.starts_with(fused)) return {};
  const auto* found = std::ranges::find(attentions, op.substr(fused.size()), &entry::first);
  if (found == attentions.end()) return {};
  return of_attention(operand_list(inputs), op.ends_with("_backward"), found->second);
}

}  // namespace

double product::elements() const { return real(batch) * (real(m) * real(k) + real(k) * real(n) + real(m) * real(n)); }

arithmetic arithmetic_of(std::string_view op, std::string_view inputs) {
  constexpr std::string_view aten = "aten::";
  constexpr double most_flops = 1e24;  // a file may hold any sizes
  const arithmetic found = op.starts_with(aten) ? of_aten(op.substr(aten.size()), inputs) : arithmetic();
  return found.flops > 0 && found.flops < most_flops ? found : arithmetic();
}

double least_bytes_of(std::string_view op, std::string_view inputs) {
  if (const arithmetic work = arithmetic_of(op, inputs); work.matmul) return work.matmul->elements() * work.bits / 8;
  // The result of these is like their largest input. A tensor beyond so many arguments is that result.
  static const std::map<std::string_view, std::size_t> arguments_of = {{"neg", 1},
                                                                       {"exp", 1},
                                                                       {"tanh", 1},
                                                                       {"sigmoid", 1},
                                                                       {"relu", 1},
                                                                       {"silu", 1},
                                                                       {"gelu", 2},
                                                                       {"clone", 2},
                                                                       {"mul", 2},
                                                                       {"div", 2},
                                                                       {"pow", 2},
                                                                       {"add", 3},
                                                                       {"sub", 3},
                                                                       {"copy", 0},
                                                                       {"_softmax", 3},
                                                                       {"_log_softmax", 3},
                                                                       {"native_layer_norm", 5},
                                                                       {"tanh_backward", 2},
                                                                       {"sigmoid_backward", 2},
                                                                       {"silu_backward", 2},
                                                                       {"gelu_backward", 3},
                                                                       {"threshold_backward", 3},
                                                                       {"_softmax_backward_data", 4},
                                                                       {"_log_softmax_backward_data", 4}};
  const std::string_view name = op.starts_with("aten::") ? op.substr(6) : "";
  const auto known = arguments_of.find(name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0)));
  if (known == arguments_of.end()) return 0;
  const std::vector<operand> given = operands_of(inputs);
  double sum = 0, result = 0;
  bool has_result = false;
  for (std::size_t at = 0; at < given.size(); ++at) {
    const operand& each = given[at];
    if (each.elements() > 1 && each.bits() == 0) return 0;
    sum += each.elements() * each.bits() / 8, result = std::max(result, each.elements() * each.bits() / 8);
    has_result = has_result || (at >= known->second && !each.sizes.empty());
  }
  return has_result ? sum : sum + result;
}

}  // namespace kernlight::topics
