#include "options/options.hpp"

#include <fmt/ranges.h>

#include <csignal>

#include <algorithm>
#include "text/amounts.hpp"
#include "text/say.hpp"

namespace kernlight::options {
namespace {

bool is_on(std::string_view given) {
  if (given != "true" && given != "false") throw std::invalid_argument("give true or false.");
  return given == "true";
}

template <detail What>
void read_detail(std::string_view given, recording& into) {
  into.kept = is_on(given) ? into.kept | What : into.kept & ~What;
}

void read_context(std::string_view given, recording& into) {
  if (given != "shadow" && given != "python")
    throw std::invalid_argument(R"(it is not known. Use "shadow" for scopes, or "python" for Python stacks.)");
  into.context = given == "python" ? format::context::python : format::context::shadow;
}

void read_mode(std::string_view given, recording& into) { into.modes.add(modes::parse(given)); }

void read_kept_launch(std::string_view given, recording& into) {
  if (given.empty()) return;
  const auto launch = given.find(':') == std::string_view::npos ? 0 : text::whole_number(text::after(given, ":"));
  if (given[0] == ':' || !launch)
    throw std::invalid_argument(
        "it names no launch. Write a kernel's name, or NAME:N for its launch N, counted from 0.");
  into.kept |= tensors, into.kernel = text::before(given, ":"), into.launch = *launch;
}

void read_step(std::string_view given, recording& into) {
  if (given.empty()) throw std::invalid_argument("give the name of a scope or range.");
  into.kept |= step_scope, into.step = given;
}

void read_max_size(std::string_view given, recording& into) {
  into.retention.max_bytes = text::parse_size(given);
  if (into.retention.max_bytes < 1'000'000) throw std::invalid_argument("give 1MB or more.");
}

void read_slow_scope(std::string_view given, recording& into) {
  const std::size_t colon = given.rfind(':');
  if (colon == 0 || colon == std::string_view::npos)
    throw std::invalid_argument("write SCOPE:TIME, such as step:250ms.");
  into.retention.slow_scope = given.substr(0, colon);
  into.retention.slow_ns = text::parse_duration(given.substr(colon + 1));
}

void read_duration(std::string_view given, recording& into) {
  into.retention.duration_ns = text::parse_duration(given);
  if (into.retention.duration_ns == 0) throw std::invalid_argument("give a time above 0.");
}

int signal_named(std::string_view name) {
  if (name.starts_with("SIG")) name.remove_prefix(3);
  const auto number = static_cast<int>(std::min<std::uint64_t>(text::whole_number(name).value_or(0), NSIG));
  if (name == "USR1" || number == SIGUSR1) return SIGUSR1;
  if (name == "USR2" || number == SIGUSR2) return SIGUSR2;
  if (number >= SIGRTMIN && number <= SIGRTMAX) return number;
  throw std::invalid_argument("give USR1, USR2 or the number of a real-time signal.");
}

// A name may hold colons itself.
void read_only(std::string_view given, recording& whole) {
  retention& into = whole.retention;
  const std::size_t colon = given.rfind(':');
  const bool has_list =
      colon != std::string_view::npos && given.find_first_not_of("0123456789,-", colon + 1) == std::string_view::npos;
  into.only_scope = given.substr(0, has_list ? colon : given.size());
  const auto fail = [] {
    throw std::invalid_argument("write SCOPE, or SCOPE:3,10-12 for its occurrences, counted from 0.");
  };
  if (into.only_scope.empty() || (has_list && colon + 1 == given.size())) fail();
  for (std::string_view list = has_list ? given.substr(colon + 1) : ""; !list.empty(); list = text::after(list, ",")) {
    const std::string_view range = text::before(list, ",");
    const auto first = text::whole_number(text::before(range, "-"));
    const auto last = range.find('-') == std::string_view::npos ? first
                      : range.ends_with('-')                    ? ~std::uint64_t{0}
                                                                : text::whole_number(text::after(range, "-"));
    if (!first || !last || *last < *first) return fail();
    into.occurrences.emplace_back(*first, *last);
  }
}

void read_overhead(std::string_view given, recording& into) {
  const char* example = "a percentage from 0.01 to 100, such as 1 or 0.5";
  const u64 ppm = text::parse_amount(given, {{"", 1e4}, {"%", 1e4}}, example);
  if (ppm < 100 || ppm > 1'000'000) throw std::invalid_argument(fmt::format("give {}.", example));
  into.retention.overhead_ppm = ppm;
}

constexpr option table[] = {
    {"context", "shadow|python", "What launches fall under: scopes (shadow, the default) or Python stacks",
     read_context},
    {"mode", "TEXT",
     "Look inside kernels: counters, pcsampling, or the probes of default, mma or auto, then any :key=value. Give it "
     "again for another kind",
     read_mode, option::repeats},
    {"operators", nullptr, "Leave out PyTorch's operators and modules, the user's lines, and the host's waits",
     read_detail<operators>, option::on_by_default},
    {"memory", nullptr, "Leave out allocations, those of PyTorch's allocator and those of CUDA", read_detail<memory>,
     option::on_by_default},
    {"nvtx", nullptr, "Make no scopes of NVTX ranges and marks", read_detail<nvtx>, option::on_by_default},
    {"step", "SCOPE", "End a step with each scope, NVTX range or record_function of this name", read_step},
    {"arguments", nullptr, "Leave out the arguments of Triton's launches", read_detail<arguments>,
     option::on_by_default},
    {"source", nullptr, "Leave out the source, IR and binaries of Triton's kernels", read_detail<source>,
     option::on_by_default},
    {"addresses", nullptr, "Keep the exact address of each tensor argument", read_detail<addresses>},
    {"keep_tensors", "KERNEL[:N]", "Keep the contents of the tensors of this launch, for `repro`. N counts from 0",
     read_kept_launch},
    {"max_size", "SIZE",
     "Keep only the newest data of each process, within a size such as 64M. The files of workers that have ended share "
     "one more such cap",
     read_max_size},
    {"snapshot_signal", "SIGNAL", "Save a snapshot of every process at this signal, such as USR1",
     [](std::string_view given, recording& into) { into.retention.snapshot_signal = signal_named(given); }},
    {"snapshot_over", "SCOPE:TIME", "Save a snapshot when that scope runs longer, as in step:250ms", read_slow_scope},
    {"delay", "TIME", "Keep nothing of the first stretch, such as 30s",
     [](std::string_view given, recording& into) { into.retention.delay_ns = text::parse_duration(given); }},
    {"duration", "TIME", "Keep only this long a stretch", read_duration},
    {"only", "SCOPE[:N,N-M]", "Keep only what happens during that scope, or its occurrences counted from 0", read_only},
    {"overhead", "PERCENT", "Trace only as many steps as cost this much of the run, and time all the others",
     read_overhead},
    {"idle", nullptr, "Record nothing until `kernlight control` or cudaProfilerStart says so",
     [](std::string_view given, recording& into) { into.retention.starts_idle = is_on(given); }}};

const option& option_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const option& each : table) {
    if (names.emplace_back(each.name) == name) return each;
  }
  throw std::invalid_argument(fmt::format("there is no such option. Use one of {}.", fmt::join(names, ", ")));
}

}  // namespace

bool retention::chooses(u64 occurrence) const {
  const auto has_it = [&](const auto& range) { return range.first <= occurrence && occurrence <= range.second; };
  return occurrences.empty() || std::ranges::any_of(occurrences, has_it);
}

unsigned recording::wanted(bool is_resting) const {
  const unsigned always = (keeps(operators) ? pauses_of_host : 0) | (keeps(memory) ? memory_peaks : 0);
  return always | (is_resting ? kept & (source | step_scope | nvtx) : kept | launches);
}

std::string option::flag() const {
  std::string spelled = fmt::format("--{}{}", kind == on_by_default ? "no-" : "", name);
  std::replace(spelled.begin(), spelled.end(), '_', '-');
  return spelled;
}

std::span<const option> all() { return table; }

recording read(const texts& given) {
  recording chosen;
  for (const auto& [name, value] : given) try {
      if (value.find_first_of(std::string_view("\n\0", 2)) != std::string::npos)
        throw std::invalid_argument("it holds a line break or a null. Leave that out.");
      option_named(name).read(value, chosen);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("in {}={}: {}", name, value, error.what()));
    }
  if (!chosen.keeps(arguments) && (chosen.kept & (addresses | tensors)) != 0)
    throw std::invalid_argument("addresses and tensor contents belong to the arguments. Do not leave those out.");
  if (chosen.retention.has_budget() &&
      (!chosen.retention.only_scope.empty() || chosen.keeps(tensors) || !chosen.modes.all().empty())) {
    throw std::invalid_argument(
        "overhead chooses the steps that are traced, so it does not go with only, keep_tensors or mode. Leave one "
        "out.");
  }
  return chosen;
}

void warn_of(const modes::selection& chosen) {
  for (const modes::mode& each : chosen.all()) {
    for (const std::string& warning : warnings_of(each)) text::say("warning: " + warning);
  }
}

std::string pack(const texts& given) {
  std::string packed;
  for (const auto& [name, value] : given) packed += fmt::format("{}={}\n", name, value);
  return packed;
}

texts unpack(std::string_view packed) {
  texts given;
  for (const std::string_view line : text::lines_of(packed))
    given.emplace(text::before(line, "="), text::after(line, "="));
  return given;
}

}  // namespace kernlight::options
