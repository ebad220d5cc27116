#include "topics/memory/reader.hpp"

namespace kernlight::topics {

void memory_reader::add(const stream::step_end& end) {
  if (!plan_.has(end)) return;
  ahead_.emplace(end.time, landmark{landmark::traced_step});
  latest_end_ = std::max(latest_end_, end.time);
  for (; !waiting_.empty() && waiting_.front().time <= latest_end_; waiting_.pop_front()) apply(waiting_.front());
}

void memory_reader::add(const format::paced_step& step) {
  if (plan_.is_paced)
    ahead_.emplace(
        step.end,
        landmark{step.tracing == format::tracing::none ? landmark::untraced_step : landmark::traced_step, step.index});
}

void memory_reader::add(const format::operator_call& call) {
  if (const auto end = landmarks_.of(call, in_)) add(*end);
  const stream::site& at = in_.sites[call.site];
  if (at.module == &at && at.parent->module == nullptr) ahead_.emplace(call.start + call.duration, landmark{});
}

void memory_reader::add(const format::kernel& kernel) {
  if (const auto end = landmarks_.of(kernel, plan_, in_)) add(*end);
}

// Otherwise the landmarks of a program that allocates nothing would gather without end.
void memory_reader::add(const format::checkpoint& mark) {
  constexpr u64 longest_delay_ns = 10'000'000'000;
  const u64 settled = mark.time - std::min(mark.time, longest_delay_ns);
  advance(waiting_.empty() ? settled : std::min(settled, waiting_.front().time));
}

void memory_reader::add(const format::allocation& row) {
  constexpr std::size_t most_waiting = 1U << 17;
  constexpr u64 largest_block = u64{1} << 44;
  if (row.device >= format::max_devices) throw format::malformed("a device's number is over the limit of 1024");
  if (row.bytes > largest_block && row.action != format::memory_action::fail)
    throw format::malformed("a block is over the limit of 16 TiB");
  if (plan_.source != stream::step_source::launches || (waiting_.empty() && row.time <= latest_end_)) return apply(row);
  waiting_.push_back(row);
  if (waiting_.size() > most_waiting) apply(waiting_.front()), waiting_.pop_front();
}

memory_account& memory_reader::account_of(u64 device) {
  return accounts_.try_emplace(device, device, plan_, in_, places_, now_).first->second;
}

void memory_reader::advance(u64 time) {
  for (; !ahead_.empty() && ahead_.begin()->first < time; ahead_.erase(ahead_.begin())) {
    const landmark& next = ahead_.begin()->second;
    ++now_.pass;
    if (next.is == landmark::pass) continue;
    now_.step = next.index.value_or(now_.step);
    for (auto& [device, each] : accounts_) each.end_step(next.is == landmark::traced_step);
    ++now_.step;
  }
  for (; !readings_.empty() && readings_.begin()->first <= time; readings_.erase(readings_.begin())) {
    const format::memory_reading& next = readings_.begin()->second;
    if (next.device < format::max_devices) account_of(next.device).add(next);
  }
}

void memory_reader::apply(const format::allocation& row) {
  advance(row.time);
  now_.time = row.time;
  account_of(row.device).add(row);
}

std::vector<device_memory> memory_reader::finish() {
  for (const format::allocation& row : waiting_) apply(row);
  advance(now_.time = ~u64{0});
  std::vector<device_memory> all;
  all.reserve(accounts_.size());
  for (auto& [device, each] : accounts_) all.push_back(each.finish(has_pauses_));
  return all;
}

void follow_blocks(const stream::step_plan& plan, stream::context& in, u64 device, const life_listener& on_life) {
  memory_reader reader(plan, in);
  reader.tell_lives(device, &on_life);
  const auto add = [&]<class Record>
    requires requires(const Record& record) { reader.add(record); }(const Record & record)
  { reader.add(record); };
  in.read(format::visitors{add, [](const format::launch& /*its time is noted*/) {},
                           [&](const format::step_mark& mark) { reader.add(stream::step_landmarks::of(mark)); }});
  reader.finish();
}

}  // namespace kernlight::topics
