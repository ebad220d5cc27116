// Work for which PyTorch has a fused form, or that another layout makes needless.
#include <fmt/format.h>

#include "stats/shares.hpp"
#include "text/scan.hpp"
#include "topics/operators/advice.hpp"
#include "topics/rates/rates.hpp"

namespace kernlight::topics {
namespace {

using cell_list = std::vector<operator_ledger::cell>;

u64 launched_by(const operator_ledger::cell& it) { return it.launched_ns[operator_ledger::advised]; }

bool is_aten(const stream::site* op) { return op != nullptr && op->text.starts_with("aten::"); }

// Unfused, Adam passes over its tensors some 20 times. Fused, it does 7 times.
void advise_on_optimizers(const cell_list& cells, advice_list& out) {
  std::map<const stream::site*, u64> times;
  std::set<const stream::site*> fused;
  for (const operator_ledger::cell& each : cells) {
    const stream::site *step = each.at->optimizer, *op = each.at->outermost_op;
    if (step == nullptr || !is_aten(op) || each.at->module != step->module || each.at->backward != nullptr) continue;
    times[step] += launched_by(each);
    if (op->text.starts_with("aten::_fused_")) fused.insert(step);
  }
  for (const auto& [step, ns] : times) {
    const std::string_view kind = text::before(text::after(step->text, "#"), ".");
    if ((kind != "Adam" && kind != "AdamW") || fused.contains(step) || ns == 0) continue;
    out[{operator_rule::unfused_optimizer, ""}] +=
        {stats::scaled(ns, 0.55), ns, program_place::of(*step),
         fmt::format("{} is not fused, so it reads and writes its tensors again for each operation", kind),
         fmt::format("Make it with torch.optim.{}(..., fused=True)", kind)};
  }
}

// The scores no longer pass through memory, but the products remain.
constexpr double saved_by_fused_attention = 0.7;

void advise_on_math_path(const cell_list& cells, advice_list& out) {
  constexpr std::string_view math = "aten::_scaled_dot_product_attention_math";
  for (const operator_ledger::cell& each : cells) {
    const stream::site* at = launched_by(each) > 0 && each.at->is_in_attention ? each.at : nullptr;
    while (at != nullptr && at->text != math) at = at->parent;
    if (at == nullptr) continue;
    out[{operator_rule::math_attention, at->line != nullptr ? at->line->text : ""}] +=
        {stats::scaled(launched_by(each), saved_by_fused_attention), launched_by(each), program_place::of(*at),
         fmt::format("Attention in {} takes the math path, which writes all scores to memory",
                     subject_of(*at, "the step")),
         "Remove any sdpa_kernel that forces that path. Otherwise, torch.backends.cuda.can_use_flash_attention(..., "
         "debug=True) says what rules out the fused kernels"};
  }
}

// A batched product whose result a softmax takes, and another that takes the softmax's, all in one module.
void advise_on_written_attention(const cell_list& all, const stream::context& in, advice_list& out) {
  constexpr u64 fewest_queries = 16;
  std::map<const stream::site*, std::vector<const operator_ledger::cell*>> by_module;
  for (const operator_ledger::cell& each : all) {
    if (launched_by(each) > 0 && !each.at->is_in_attention) by_module[each.at->module].push_back(&each);
  }
  for (const auto& [module, cells] : by_module) {
    for (const operator_ledger::cell* softmax : cells) {
      if (softmax->at->text != "aten::_softmax" || softmax->at->backward != nullptr) continue;
      const std::vector<operand> inputs = operands_of(in.names[softmax->inputs].text);
      if (inputs.empty() || inputs[0].sizes.size() < 3 || inputs[0].size_from_end(1) < fewest_queries) continue;
      const operand& scores = inputs[0];
      const auto is_scores = [&](const operand& it) {
        return it.elements() == scores.elements() && it.size_from_end(0) == scores.size_from_end(0);
      };
      u64 ns = 0;
      bool is_made = false, is_taken = false;
      for (const operator_ledger::cell* each : cells) {
        const product sizes = each->work.matmul.value_or(product());
        const bool makes = sizes.batch > 1 && is_scores({.sizes = {sizes.batch, sizes.m, sizes.n}});
        const bool takes = std::ranges::any_of(operands_of(in.names[each->inputs].text), is_scores);
        is_made = is_made || makes, is_taken = is_taken || (takes && sizes.batch > 1);
        if (makes || takes) ns += launched_by(*each);
      }
      if (!is_made || !is_taken) continue;
      out[{operator_rule::math_attention, module != nullptr ? std::string(module->module_class()) : ""}] +=
          {stats::scaled(ns, saved_by_fused_attention), ns, program_place::of(*softmax->at),
           fmt::format("Attention in {} is a matmul, a softmax and a matmul, so its {} scores pass through memory",
                       subject_of(*softmax->at, "the step"), describe_tensors({scores})),
           "Call torch.nn.functional.scaled_dot_product_attention, unless the scores themselves are needed"};
    }
  }
}

// With channels first, batch norm has a CTA for each channel. With channels last it is bound by memory, over which it
// passes three times, or five in the backward pass.
u64 excess_of_batch_norm(const operator_ledger::cell& it, const stream::context& in) {
  if (it.ns_with(kernel_trait::by_channel) == 0 || in.facts.devices.empty()) return 0;
  const std::vector<operand> inputs = operands_of(in.names[it.inputs].text);
  const double bytes_per_ns = 0.5 * peak_bytes(in.facts.devices.begin()->second) / 1e9;
  if (inputs.empty() || inputs[0].sizes.size() < 4 || bytes_per_ns == 0) return 0;
  const operator_usage& usage = it.usage[operator_ledger::advised];
  const double bytes = inputs[0].elements() * inputs[0].bits() / 8 * (it.at->backward != nullptr ? 5 : 3);
  return usage.gpu_ns - std::min(usage.gpu_ns, stats::scaled(usage.runs, bytes / bytes_per_ns));
}

void advise_on_layouts(const cell_list& cells, const stream::context& in, advice_list& out) {
  advice all;
  u64 batch_norm_ns = 0;
  for (const operator_ledger::cell& each : cells) {
    batch_norm_ns += excess_of_batch_norm(each, in);
    const u64 ns = each.ns_with(kernel_trait::converts_layout);
    if (ns == 0) continue;
    all += {ns, ns, program_place::of(*each.at),
            fmt::format("cuDNN converts the tensors of convolutions to channels last and back, most of all in {}",
                        subject_of(*each.at, each.at->text)),
            "Convert the model and its input once, with .to(memory_format=torch.channels_last), or channels_last_3d"};
  }
  if (all.stake_ns == 0) return;
  if (batch_norm_ns > all.stake_ns / 4) all.evidence += ". Batch norm is slow with channels first, too";
  all.stake_ns += batch_norm_ns;
  out[{operator_rule::layout_conversion, ""}] += all;
}

}  // namespace

void advise_on_fusions(const cell_list& cells, const stream::context& in, advice_list& out) {
  advise_on_optimizers(cells, out);
  advise_on_math_path(cells, out);
  advise_on_written_attention(cells, in, out);
  advise_on_layouts(cells, in, out);
}

}  // namespace kernlight::topics
