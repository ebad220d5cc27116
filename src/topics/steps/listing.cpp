#include "topics/steps/listing.hpp"

#include "topics/steps/meter.hpp"

namespace kernlight::topics {
namespace {

void go_through(const stream::input& file, const stream::step_plan& plan, std::vector<listed_step>* listing,
                const gap_listener& on_gap) {
  stream::context in(file);
  in.steady = plan.steady, in.tuning = plan.tuning, in.bursts = plan.bursts;
  step_meter meter(plan, in, listing, on_gap);
  const auto measure = [&]<class Record>
    requires requires(const Record& record) { meter.add(record); }(const Record & record)
  { meter.add(record); };
  in.read(
      format::visitors{measure, [&](const format::step_mark& mark) { meter.add(stream::step_landmarks::of(mark)); }});
  steps sums;
  meter.finish(sums);
}

}  // namespace

std::vector<listed_step> list_steps(const stream::input& file, const stream::step_plan& plan) {
  std::vector<listed_step> all;
  if (plan.source != stream::step_source::none) go_through(file, plan, &all, {});
  return all;
}

void list_gaps(const stream::input& file, const stream::step_plan& plan, const gap_listener& on_gap) {
  go_through(file, plan, nullptr, on_gap);
}

}  // namespace kernlight::topics
