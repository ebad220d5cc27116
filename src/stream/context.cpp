#include "stream/context.hpp"

#include <fmt/format.h>

#include <bit>

#include "text/figures.hpp"
#include "text/scan.hpp"

namespace kernlight::stream {
namespace {

constexpr std::size_t most_texts = 100;

u64 checked_device(u64 id) {
  if (id >= format::max_devices) throw format::malformed("a device's number is over the limit of 1024");
  return id;
}

// Files give the causes of their gaps only in words. One that is not known to be of something else counts.
bool may_cost_kernels(std::string_view warning) {
  return warning.find("GPU work") != std::string_view::npos ||
         !text::has_any(warning, "probe sampl Triton arguments nested");
}

}  // namespace

std::string file_facts::label() const {
  if (process.rank_plus_one != 0) return fmt::format("rank {}", process.rank_plus_one - 1);
  return is_part ? fmt::format("pid {}", process.pid) : path;
}

void context::note(const format::process& process) {
  facts.process = file.identified(process);
  facts.host = std::exchange(facts.process.host, {});
  facts.command = std::exchange(facts.process.command, {});
  facts.writer = std::exchange(facts.process.writer, {});
  facts.modes = std::exchange(facts.process.modes, {});
}

void context::note(const format::name& name) {
  names.define(name);
  if (name.id >= uses_.size()) uses_.resize(name.id + 1);
  uses_[name.id].readable = nullptr;
}

void context::note(const format::device& device) {
  device_facts& its = facts.devices[checked_device(device.id)];
  its.properties = device;
  its.name = std::exchange(its.properties.name, {});
}

void context::note(const format::loss& loss) {
  facts.dropped += loss.count;
  const std::string what(loss.what);
  losses_[losses_.size() < most_texts || losses_.contains(what) ? what : "other events"] += loss.count;
}

void context::note(const format::note& note) {
  auto& texts = (note.flags & format::note::gap) != 0 ? gaps_ : facts.notes;
  if (texts.size() < most_texts) texts.emplace_back(note.text);
}

void context::note(const format::scope& scope) {
  ++facts.scopes;
  if ((scope.flags & format::scope::unfinished) == 0) {
    use(scope.path).has_closed = true;
  } else if ((scope.flags & format::scope::may_leak) != 0) {
    left_open_.insert(scope.path);
  }
  if ((scope.flags & format::scope::announced) == 0) return;
  if (const auto found = open_scopes.find({scope.thread, scope.path, scope.start}); found != open_scopes.end())
    open_scopes.erase(found);
}

bool context::enter_burst(u64 time) {
  if (bursts[burst].has(time)) return true;
  const auto found = std::ranges::lower_bound(bursts, time, {}, &time_range::end);
  if (found == bursts.end() || !found->has(time)) return false;
  burst = static_cast<std::size_t>(found - bursts.begin());
  return true;
}

bool context::admits(const format::launch& launch) {
  if (launch.change() > 0) first_launch_ = std::min(first_launch_, launch.id);
  if (launch.id < first_launch_) return false;
  facts.launches += static_cast<u64>(launch.change());
  if (launch.operation == format::operation::kernel && launch.name != 0) use(launch.name).unanswered += launch.change();
  return true;
}

void context::note(const format::kernel& kernel) {
  note_work(kernel);
  has_launch = kernel.launch_name != 0 && kernel.launch >= first_launch_;
  if (has_launch) --use(kernel.launch_name).unanswered;
  ++facts.kernels;
}

void context::note_work(const format::gpu_work& work) {
  checked_device(work.device);
  own_ns = streams_.own_ns(work);
  gpu_ns_ += own_ns;
  overlap_ns_ += work.duration - own_ns;
}

const symbol& context::find_symbol(u64 name) {
  const std::string readable = demangle(names[name].text);
  const symbol made{readable, symbols_.size(), is_collective(readable)};
  return *(use(name).readable = &symbols_.try_emplace(readable, made).first->second);
}

format::metric_value context::value_of(const format::metric& metric) const {
  if (metric.type == format::value_type::real) return std::bit_cast<double>(metric.value);
  if (metric.type == format::value_type::text) return std::string(names.text_of(metric.value, metric.text));
  return static_cast<std::int64_t>(metric.value);
}

std::vector<std::pair<const symbol*, u64>> context::untimed() {
  std::vector<std::pair<const symbol*, u64>> all;
  for (u64 id = 1; id <= uses_.size(); ++id) {
    if (use(id).unanswered > 0) all.emplace_back(&symbol_of(id), use(id).unanswered);
  }
  return all;
}

u64 context::active_ns() const {
  const u64 since_ns = (cost_.flags & format::overhead::is_inactive) != 0 ? end - std::min(end, cost_.time) : 0;
  return facts.duration_ns - std::min(facts.duration_ns, cost_.inactive + since_ns);
}

std::set<u64> context::leaked() {
  std::erase_if(left_open_, [&](u64 path) { return use(path).has_closed; });
  return left_open_;
}

void context::finish() {
  facts.version = reader_.version();
  facts.bytes = reader_.size();
  facts.chunks = reader_.chunks();
  facts.threads = thread_names.size();
  if (facts.process.start != 0) facts.duration_ns = end - std::min(facts.process.start, end);

  if (discarded_bytes_ > 0) {
    facts.notes.push_back(fmt::format("it holds only the newest data: {} were discarded to keep its size",
                                      text::bytes(discarded_bytes_)));
  }
  if (facts.process.overhead_ppm != 0) {
    facts.notes.push_back(
        fmt::format("it has a budget for overhead, so counts and totals are of the {} that was traced",
                    text::percent(cost_.traced, active_ns())));
  }
  if (facts.has_counters() && text::has_any(facts.modes, "pcsampling:") && facts.samples == 0 && facts.kernels > 0 &&
      gaps_.empty()) {
    facts.notes.emplace_back(
        "PC sampling takes turns with the counters, and has had none. Launch kernels for some seconds, or record each "
        "mode by itself and report the two files together");
  }
  if (file.window.start != 0 || file.window.end != ~u64{0})
    facts.notes.emplace_back("only what began within --window counts, but for compilations and probes");
  if (overlap_ns_ > gpu_ns_ / 100) {
    facts.notes.push_back(fmt::format(
        "work on one stream overlaps by {} in all, as with programmatic dependent launch. Times count each instant "
        "once, for what was launched first",
        text::duration(overlap_ns_)));
  }
  if (const std::set<u64>& passed = node_of.passed_over; !passed.empty()) {
    facts.notes.push_back(fmt::format("the NVTX range {}{} never closed, so what followed is shown beside it",
                                      names[*passed.begin()].text,
                                      passed.size() == 1 ? "" : fmt::format(" and {} more", passed.size() - 1)));
  }

  const bool may_grow = file.timed_from != 0;
  if (!may_grow) facts.warnings = reader_.faults();
  for (const auto& [what, count] : losses_) facts.warnings.push_back(fmt::format("dropped {} {}", count, what));
  facts.warnings.insert(facts.warnings.end(), gaps_.begin(), gaps_.end());
  u64 without_time = 0;
  for (const auto& [name, count] : untimed()) without_time += count;
  if (without_time > 0 && !may_grow && (facts.process.flags & format::process::untimed) == 0)
    facts.warnings.push_back(fmt::format("{} kernel launch(es) have no GPU time", without_time));
  facts.may_lack_kernels = std::ranges::any_of(facts.warnings, may_cost_kernels);
}

}  // namespace kernlight::stream
