// What one file's operators suggest. It becomes a finding if enough is at stake in all files.
#pragma once

#include "topics/operators/ledger.hpp"

namespace kernlight::topics {

// A site, in words that are the same in every file.
struct program_place {
  std::string module;       // its path, or else its class
  std::string backward_of;  // the forward operator
  bool is_backward = false;
  std::string file;
  u64 line = 0;

  static program_place of(const stream::site& at);
  // Such as "backward of layers.*.mlp at train.py:48".
  [[nodiscard]] std::string label() const;
  void fields(auto& visit) { visit(module, backward_of, is_backward, file, line); }
};

enum class operator_rule : std::uint8_t {
  unaligned_matmul,
  fp32_matmul,
  unfused_optimizer,
  elementwise_chain,
  math_attention,
  layout_conversion
};

// Its words are those of its heaviest part.
struct advice {
  u64 stake_ns = 0;
  u64 weight = 0;
  program_place place;
  std::string evidence, next_step;

  void operator+=(const advice& more);
  void fields(auto& visit) { visit(stake_ns, weight, place, evidence, next_step); }
};

// By rule, and by a text that is equal for what one change fixes.
using advice_list = std::map<std::pair<operator_rule, std::string>, advice>;

// Its module with "*" for each number, or else that word.
std::string subject_of(const stream::site& at, std::string_view otherwise);

void advise_on_matmuls(const std::vector<operator_ledger::cell>& cells, const stream::context& in, advice_list& out);
// On optimizers, attention and layouts.
void advise_on_fusions(const std::vector<operator_ledger::cell>& cells, const stream::context& in, advice_list& out);

}  // namespace kernlight::topics
