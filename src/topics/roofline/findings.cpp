// The flaws that show in a kernel's counters.
#include "code/occupancy.hpp"
#include "text/figures.hpp"
#include "topics/roofline/headroom.hpp"
#include "topics/samples/hot_lines.hpp"

namespace kernlight::topics {
namespace {

struct flaw {
  std::string_view rule;
  std::string evidence;  // follows the kernel's name
  std::string next_step;
  // Not so for a flaw of memory accesses: all of a kernel's accesses queue behind the bad one.
  bool is_on_the_hottest_line = false;
};

// Each rule gives its flaw, and takes from `after` what the fix would.
class flaw_finder {
 public:
  flaw_finder(const std::string& kernel, const launch_group& group)
      : after(group.work), kernel_(kernel), group_(group), launch_(group.launch) {}

  // The causes come before what follows from them.
  std::optional<flaw> find() {
    for (const auto rule : {&flaw_finder::hot_address, &flaw_finder::scattered_access, &flaw_finder::bank_conflicts,
                            &flaw_finder::double_precision, &flaw_finder::divergence, &flaw_finder::repeated_reads,
                            &flaw_finder::tiny_ctas, &flaw_finder::uneven_ctas, &flaw_finder::low_occupancy}) {
      if (auto found = (this->*rule)()) return found;
    }
    return std::nullopt;
  }

  unit_shares after;

 private:
  // No comparison holds for a figure that is missing.
  [[nodiscard]] double rate(counter which) const {
    const auto found = group_.work.rate(which);
    return found ? found->value : std::numeric_limits<double>::quiet_NaN();
  }
  [[nodiscard]] double launch_ns() const { return stats::ratio(group_.ns, group_.count); }
  [[nodiscard]] u64 ctas() const { return launch_.grid_x * launch_.grid_y * launch_.grid_z; }
  [[nodiscard]] u64 threads() const { return launch_.block_x * launch_.block_y * launch_.block_z; }
  [[nodiscard]] u64 shared_bytes() const { return launch_.static_shared_bytes + launch_.dynamic_shared_bytes; }
  [[nodiscard]] u64 resident(u64 registers, u64 shared) const {
    return resident_blocks(group_.device, launch_, registers, shared).value_or(0);
  }
  [[nodiscard]] bool only_waits() const { return after.fullest() < bounding_share; }

  // An address belongs to one slice of L2, which is saturated at a third of its nominal peak if it is the same one.
  std::optional<flaw> hot_address() {
    const double busiest = rate(counter::busiest_l2_slice), mean = rate(counter::l2_requests);
    const bool applies = only_waits() && busiest >= 0.25 && busiest >= 4 * mean;
    if (!applies) return std::nullopt;
    return flaw{"hot_address",
                fmt::format("sends one slice of L2 {:.0f} times as many requests as the mean one, so its threads queue "
                            "for a few addresses",
                            busiest / std::max(mean, 0.001)),
                "Sum within each warp or CTA before an atomic, and read a shared value once for each CTA"};
  }

  // A request can carry four sectors of 32 bytes.
  std::optional<flaw> scattered_access() {
    const double requests = rate(counter::l2_requests), sectors = rate(counter::l2_sectors);
    const bool applies = requests >= 0.4 && sectors <= requests / 2;
    if (!applies) return std::nullopt;
    after[unit::l2] = sectors, after[unit::l1] *= sectors / requests;
    return flaw{"scattered_access",
                fmt::format("fills L2 with requests of {:.0f} bytes each, where 128 fit", 128 * sectors / requests),
                "Let neighbouring threads touch neighbouring addresses: widen the tile along the contiguous dimension, "
                "or turn it in shared memory"};
  }

  std::optional<flaw> bank_conflicts() {
    const double l1 = rate(counter::l1), conflicts = rate(counter::bank_conflicts);
    const bool applies = l1 >= bounding_share && conflicts >= l1 / 3;
    if (!applies) return std::nullopt;
    after[unit::l1] -= conflicts;
    return flaw{"bank_conflicts",
                fmt::format("keeps shared memory {:.0f}% busy, and bank conflicts are {:.0f}% of that", 100 * l1,
                            100 * std::min(1.0, conflicts / l1)),
                "Pad or swizzle the rows in shared memory, so that a warp's accesses fall into different banks"};
  }

  // Conversions from and to double run on the special units.
  std::optional<flaw> double_precision() {
    const auto names = [&](const char* type) { return kernel_.find(type, kernel_.find('(')) != std::string::npos; };
    const bool takes_floats =
        group_.tensors.bytes > 0 ? !group_.tensors.has_doubles : names("float") && !names("double");
    const double fp64 = rate(counter::fp64);
    const bool applies = takes_floats && fp64 >= 0.05 && std::max(fp64, rate(counter::special)) >= bounding_share;
    if (!applies) return std::nullopt;
    after[unit::fp64] = after[unit::special] = 0;
    return flaw{"double_precision", "is bound by double precision, though none of its arguments has that",
                "Unless it needs that precision, write constants as 0.5f, and call expf and its like", true};
  }

  std::optional<flaw> divergence() {
    const double issued = rate(counter::instructions), taking_part = rate(counter::threads) / issued;
    const bool applies = issued >= bounding_share && taking_part <= 0.5 && threads() >= 32;
    if (!applies) return std::nullopt;
    for (const unit each : {unit::instructions, unit::fp64, unit::special, unit::integer}) after[each] *= taking_part;
    return flaw{
        "divergence",
        fmt::format("is bound by its instructions, in which {:.0f} of a warp's 32 threads take part", 32 * taking_part),
        "Group the work so that the threads of a warp take the same branches and loop equally often"};
  }

  // Only reads count, since a tensor may be both read and written. Far more of them means that the arguments only point
  // to its data.
  std::optional<flaw> repeated_reads() {
    const auto tensors = static_cast<double>(group_.tensors.bytes);
    const double read = rate(counter::dram_read) * launch_ns(), written = rate(counter::dram_write) * launch_ns();
    const bool applies = after[unit::dram] >= bounding_share && launch_.local_bytes == 0 && read >= 1.5 * tensors &&
                         read <= 16 * tensors && read - tensors > static_cast<double>(group_.device.l2_bytes) &&
                         written >= 0;
    if (!applies) return std::nullopt;
    after[unit::dram] *= (tensors + written) / (read + written);
    return flaw{"repeated_reads",
                fmt::format("is bound by DRAM, and reads {:.1f} times its tensors of {}", read / tensors,
                            text::bytes(group_.tensors.bytes)),
                "Move less: do in one pass what takes several, let CTAs that run together share their tiles, and pass "
                "tensors without gaps"};
  }

  // A GPU starts about one CTA in a cycle.
  std::optional<flaw> tiny_ctas() {
    const bool applies = only_waits() && static_cast<double>(ctas()) >= launch_ns() * rate(counter::cycles) / 2;
    if (!applies) return std::nullopt;
    return flaw{"tiny_ctas",
                fmt::format("has {} CTAs, which end as fast as the GPU can start them", text::count(ctas())),
                "Give each CTA more work: a larger block, or a loop"};
  }

  // With few waves, it is the last one that leaves SMs idle, and `unfilled_gpu` says so.
  std::optional<flaw> uneven_ctas() {
    const double busy = rate(counter::busy_sms);
    const u64 wave = group_.device.multiprocessors * resident(launch_.registers, shared_bytes());
    if (wave == 0 || ctas() < group_.device.multiprocessors) return std::nullopt;
    const double if_even = ctas() <= wave ? 1 : stats::ratio(ctas(), (ctas() + wave - 1) / wave * wave);
    const bool applies = only_waits() && busy < bounding_share * if_even;
    if (!applies) return std::nullopt;
    after[unit::instructions] = std::max(after[unit::instructions], busy);
    return flaw{"uneven_ctas",
                fmt::format("leaves the SMs idle for {:.0f}% of its time, while a few of its {} CTAs run on",
                            100 * (1 - busy), text::count(ctas())),
                "Cut the long CTAs' work into pieces, or start those first"};
  }

  // Kernels for the tensor cores have few warps on purpose.
  std::optional<flaw> low_occupancy() {
    const u64 blocks = resident(launch_.registers, shared_bytes()), most_threads = group_.device.threads_per_sm;
    const bool applies = only_waits() && rate(counter::tensor) < 0.05 && blocks > 0 &&
                         4 * blocks * threads() <= most_threads && ctas() >= 2 * blocks * group_.device.multiprocessors;
    if (!applies) return std::nullopt;
    const bool by_shared = resident(launch_.registers, 0) > blocks, by_registers = resident(16, 0) > blocks;
    return flaw{"low_occupancy",
                fmt::format("waits, and its {} leave room for only {} of an SM's {} warps",
                            by_shared      ? text::bytes(shared_bytes()) + " of shared memory"
                            : by_registers ? fmt::format("{} registers", launch_.registers)
                                           : fmt::format("CTAs of {} threads", threads()),
                            blocks * ((threads() + 31) / 32), most_threads / 32),
                by_shared      ? "Take less shared memory for each CTA, or give each more warps"
                : by_registers ? "Give each thread less to hold: smaller blocks, or more warps for the same block"
                               : "Give each CTA more threads"};
  }

  const std::string& kernel_;
  const launch_group& group_;
  const format::kernel& launch_;
};

}  // namespace

void roofline::find(const question& asked, finding_list& out) const {
  for (const auto& [its_name, row] : rows) {
    const kernel_row* kernel = asked.all.of<kernels>().named(its_name);
    if (kernel == nullptr || kernel->is_of_a_library()) continue;
    struct tally {
      flaw worst;
      u64 worst_ns = 0, gain_ns = 0;
    };
    std::map<std::string_view, tally> by_rule;
    u64 seen_ns = 0;
    for (const auto& [key, group] : row.groups) {
      seen_ns += group.ns;
      // The counters are of all SMs, and a green context has only some.
      if (group.ns < group.count * unfilled_meter::least_ns || group.launch.multiprocessors != 0) continue;
      flaw_finder finder(its_name, group);
      const std::optional<flaw> found = finder.find();
      const u64 gain_ns = gain_of(group, finder.after);
      if (!found || gain_ns < group.ns / 5) continue;
      tally& sum = by_rule[found->rule];
      sum.gain_ns += gain_ns;
      if (gain_ns > sum.worst_ns) sum.worst = *found, sum.worst_ns = gain_ns;
    }
    for (const auto& [rule, sum] : by_rule) {
      // Other files may have the kernel without counters.
      const u64 stake_ns =
          row.work.left_out() ? sum.gain_ns : stats::scaled(kernel->advised_ns, stats::ratio(sum.gain_ns, seen_ns));
      if (stake_ns < out.least_stake_ns) continue;
      const sampled_lines sampled = lines_of(asked.all, its_name);
      auto line = sum.worst.is_on_the_hottest_line ? sampled.hottest : std::nullopt;
      if (!line) line = defined_at(asked.all, *kernel);
      out.add({rule, stake_ns, its_name + " " + sum.worst.evidence, sum.worst.next_step, its_name, kernel->slowest.path,
               line ? line : sampled.entry});
    }
  }
}

}  // namespace kernlight::topics
