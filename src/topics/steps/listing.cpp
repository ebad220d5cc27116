#include "topics/steps/listing.hpp"

#include "topics/steps/meter.hpp"

namespace kernlight::topics {

std::vector<listed_step> list_steps(const stream::input& file) {
  std::vector<listed_step> all;
  const stream::step_plan plan = stream::find_steps(file);
  if (plan.source == stream::step_source::none) return all;
  stream::context in(file);
  in.steady = plan.steady, in.tuning = plan.tuning, in.bursts = plan.bursts;
  step_meter meter(plan, in, &all);
  const auto measure = [&]<class Record>
    requires requires(const Record& record) { meter.add(record); }(const Record & record)
  { meter.add(record); };
  in.read(
      format::visitors{measure, [&](const format::step_mark& mark) { meter.add(stream::step_landmarks::of(mark)); }});
  steps sums;
  meter.finish(sums);
  return all;
}

}  // namespace kernlight::topics
