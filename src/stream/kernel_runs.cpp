#include "stream/kernel_runs.hpp"

#include "stream/context.hpp"

namespace kernlight::stream {
namespace {

// A launch that has been overtaken by so many is taken to have no GPU record.
constexpr std::size_t most_unanswered = 1U << 19;

class run_pass {
 public:
  run_pass(context& in, const std::string& kernel, const std::function<void(const kernel_run&)>& visit)
      : in_(in), kernel_(kernel), visit_(visit) {}

  void operator()(const format::launch& launch) {
    if (launch.operation != format::operation::kernel || launch.name == 0 || wanted(launch.name) == nullptr) return;
    if ((launch.flags & format::launch::withdrawn) != 0) {
      unanswered_.erase(launch.id);
      return;
    }
    unanswered_.emplace_hint(unanswered_.end(), launch.id,
                             waiting{launch.name, launch.time, launch.path, in_.calls[launch.call]});
    give_up_on_all_but((in_.facts.process.flags & format::process::untimed) != 0 ? 0 : most_unanswered);
  }

  void operator()(const format::kernel& kernel) {
    if (kernel.launch_name != 0) unanswered_.erase(kernel.launch);
    if (const std::string* name = wanted(kernel.name)) {
      visit_({*name, in_.calls[kernel.call], &kernel, in_.facts.process.pid, in_.facts.on_wall_clock(kernel.start),
              kernel.launch, kernel.path, kernel.name, in_.own_ns});
    }
  }

  void give_up_on_all_but(std::size_t newest) {
    while (unanswered_.size() > newest) {
      const auto oldest = unanswered_.extract(unanswered_.begin());
      const waiting& launch = oldest.mapped();
      visit_({*wanted(launch.name), launch.call, nullptr, in_.facts.process.pid, in_.facts.on_wall_clock(launch.time),
              oldest.key(), launch.path, launch.name});
    }
  }

 private:
  struct waiting {
    u64 name, time, path;
    call_pointer call;
  };

  const std::string* wanted(u64 id) {
    const std::string& name = in_.symbol_of(id).name;
    return kernel_.empty() || name == kernel_ ? &name : nullptr;
  }

  context& in_;
  const std::string& kernel_;
  const std::function<void(const kernel_run&)>& visit_;
  std::map<u64, waiting> unanswered_;
};

}  // namespace

void for_each_run(const std::vector<input>& files, const std::string& kernel, const progress_callback& progress,
                  const std::function<void(const kernel_run&)>& visit) {
  for_each_recording(files, progress, [&](context& in, const progress_callback& its_progress) {
    run_pass pass(in, kernel, visit);
    in.read(pass, its_progress);
    pass.give_up_on_all_but(0);
  });
}

}  // namespace kernlight::stream
