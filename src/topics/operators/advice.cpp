#include "topics/summary.hpp"

namespace kernlight::topics {

program_place program_place::of(const stream::site& at) {
  program_place place{std::string(at.module_path().empty() ? at.module_class() : at.module_path())};
  place.is_backward = at.backward != nullptr;
  if (const stream::site* forward = place.is_backward ? at.backward->parent->outermost_op : nullptr)
    place.backward_of = forward->text;
  if (const auto source = at.source()) place.file = source->file, place.line = source->line;
  return place;
}

std::string program_place::label() const {
  std::string words = stream::without_numbers(module);
  if (is_backward) words = words.empty() ? "backward" : "backward of " + words;
  return code::at_line(words, file, line);
}

std::string subject_of(const stream::site& at, std::string_view otherwise) {
  const std::string module = stream::without_numbers(program_place::of(at).module);
  return module.empty() ? std::string(otherwise) : module;
}

void advice::operator+=(const advice& more) {
  const u64 sum = stake_ns + more.stake_ns;
  if (more.weight > weight || evidence.empty()) *this = more;
  stake_ns = sum;
}

void operators::find(const question& asked, finding_list& out) const {
  constexpr std::array<std::string_view, 6> names = {"unaligned_matmul",  "fp32_matmul",    "unfused_optimizer",
                                                     "elementwise_chain", "math_attention", "layout_conversion"};
  const steps& found = asked.all.of<steps>();
  const bool is_host_bound = asked.all.steady_steps() > 0 &&
                             (found.spent[part::launching] + found.spent[part::recording] > found.spent.total() / 4 ||
                              asked.all.of<ranks>().late.waits_for_a_host());
  for (const auto& [key, it] : advised) {
    const operator_rule rule = key.first;
    u64 stake_ns = it.stake_ns;
    // Every model has short chains.
    if (rule == operator_rule::elementwise_chain && stake_ns < out.least_stake_ns * 5 / 2) continue;
    if (rule == operator_rule::unfused_optimizer) {
      for (const auto& [place, idle] : found.places_of(part::launching))
        stake_ns += place.what == in_the_optimizer ? idle.ns : 0;
    }
    const bool saves_launches = rule == operator_rule::unfused_optimizer || rule == operator_rule::elementwise_chain ||
                                rule == operator_rule::math_attention;
    out.add({.rule = names.at(static_cast<std::size_t>(rule)),
             .stake_ns = stake_ns,
             .evidence = it.evidence +
                         (is_host_bound && !saves_launches ? ". The step gains this only once the host keeps up" : ""),
             .next_step = it.next_step,
             .line = it.place.file.empty() ? std::nullopt
                                           : std::optional(code::source_line{it.place.file, it.place.line})});
  }
}

}  // namespace kernlight::topics
