// Chrome's JSON, as torch.profiler, Proton, JAX and our own export write it.
#include <fmt/format.h>

#include <array>

#include "format/hash.hpp"
#include "format/inputs.hpp"
#include "import/foreign_trace.hpp"
#include "import/importers.hpp"
#include "import/torch_collectives.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

using std::string_view;

// Numbers texts in the order of their first sight.
class numbering {
 public:
  std::pair<std::uint32_t, bool> operator()(string_view text) {
    if (const auto found = numbers_.find(text); found != numbers_.end()) return {found->second, false};
    return {numbers_.emplace(text, numbers_.size()).first->second, true};
  }

 private:
  struct hasher {
    using is_transparent = void;
    std::size_t operator()(string_view text) const { return format::hash(text); }
  };
  std::unordered_map<std::string, std::uint32_t, hasher, std::equal_to<>> numbers_;
};

struct chrome_event {
  // Hashed as bytes.
  struct numbers {
    u64 device, stream, graph, registers, shared_bytes, local_bytes, bytes;
    std::array<u64, 3> grid, block;
  };

  char phase = 0;
  bool has_details = false, has_shape = false;
  std::string category, name, process, thread, id, label;
  static constexpr std::int64_t no_time = INT64_MIN;
  std::int64_t start = no_time, duration = no_time;
  u64 correlation = 0;
  numbers shape{};
  std::vector<std::string> path;
  bool has_path = false;
  torch_arguments torch;
  torch_memory memory;
  torch_collective collective;
};

format::memory memory_named(string_view name) {
  constexpr std::array<string_view, 7> words = {"unknown", "ageable", "inned", "evice", "rray", "anaged", "peer"};
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (name.find(words[at]) != string_view::npos) return static_cast<format::memory>(at);
  }
  return format::memory::unknown;
}

class chrome_import {
 public:
  chrome_import(json::text_stream& text, builder& out) : json_(text, 64), out_(out) {}

  void run() {
    try {
      // Proton writes a document for each stream.
      for (char first = json_.peek(); first != '\0'; first = json_.peek()) {
        if (first != '[' && first != '{') json_.fail("an object");
        first == '[' ? read_events() : read_document();
      }
    } catch (const json::reader::fault& fault) {
      out_.add(format::note{fault.what(), format::note::gap});
    }
    for (const auto& [key, begun] : begun_) bad_ += begun.size();
    if (bad_ > 0) out_.add(format::loss{"events that have no valid time, or lack their begin or end", bad_});
    if (lacks_inputs_) out_.add(format::note{"its operators have too many shapes, so the later ones lack them"});
    trace_.write(out_);
  }

 private:
  enum class span_source : std::uint8_t { scope, call, frame };
  struct known_step {
    std::uint32_t number = 0;
    bool is_kept = false, keeps_values = false;
  };

  u64 count() { return static_cast<u64>(std::max<std::int64_t>(0, json_.integer().value_or(0))); }

  void read_document() {
    json_.object([&](string_view key) {
      if (key == "traceEvents") return read_events();
      if (key == "deviceProperties") return json_.array([&] { read_device(); });
      if (key == "baseTimeNanoseconds") return void(trace_.process.unix_start = count());
      if (key == "host_name") return void(trace_.host = json_.scalar());
      if (key == "schemaVersion") trace_.writer = "torch.profiler";
      if (key != "distributedInfo") return json_.skip();
      json_.object([&](string_view inner) {
        if (inner == "rank") return void(trace_.process.rank_plus_one = count() + 1);
        inner == "world_size" ? void(trace_.process.ranks = count()) : json_.skip();
      });
    });
  }

  void read_device() {
    using format::device;
    static const std::map<string_view, u64 device::*> fields = {
        {"id", &device::id},
        {"totalGlobalMem", &device::memory_bytes},
        {"computeMajor", &device::major},
        {"computeMinor", &device::minor},
        {"numSms", &device::multiprocessors},
        {"maxThreadsPerMultiprocessor", &device::threads_per_sm},
        {"regsPerMultiprocessor", &device::registers_per_sm},
        {"sharedMemPerMultiprocessor", &device::shared_bytes_per_sm}};
    device made;
    std::string name;
    json_.object([&](string_view key) {
      if (const auto field = fields.find(key); field != fields.end()) return void(made.*field->second = count());
      key == "name" ? void(name = json_.scalar()) : json_.skip();
    });
    made.name = name;
    if (made.id < format::max_devices) out_.add(made);
  }

  void read_events() {
    json_.array([&] {
      read_event();
      add(event_);
    });
  }

  [[gnu::flatten]] void read_event() {
    for (std::string* each :
         {&event_.category, &event_.name, &event_.process, &event_.thread, &event_.id, &event_.label})
      each->clear();
    event_.phase = 0, event_.correlation = 0, event_.start = event_.duration = chrome_event::no_time;
    event_.has_path = event_.has_details = false;
    event_.torch.clear();
    event_.memory = {};
    event_.collective.clear();
    if (std::exchange(event_.has_shape, false)) event_.shape = {};
    json_.object([&](string_view key) { read_member(key); });
  }

  void read_member(string_view key) {
    if (event_.phase == 's' || event_.phase == 'f') {
      json_.skip();  // a third of all events are these arrows, which say no more than the correlations
    } else if (key == "ph") {
      const string_view phase = json_.scalar();
      event_.phase = phase.empty() ? '\0' : phase[0];
    } else if (key == "ts" || key == "dur") {
      auto& into = key == "ts" ? event_.start : event_.duration;
      into = json_.microseconds_as_ns().value_or(chrome_event::no_time);
    } else if (key == "args") {
      json_.object([&](string_view inner) { read_argument(inner); });
    } else {
      std::string* into = key == "cat"    ? &event_.category
                          : key == "name" ? &event_.name
                          : key == "pid"  ? &event_.process
                          : key == "tid"  ? &event_.thread
                          : key == "id"   ? &event_.id
                                          : nullptr;
      into == nullptr ? json_.skip() : void(into->append(json_.scalar()));
    }
  }

  void read_argument(string_view key) {
    chrome_event::numbers& shape = event_.shape;
    u64* number = key == "correlation" || key == "correlation_id" ? &event_.correlation
                  : key == "device"                               ? &shape.device
                  : key == "stream"                               ? &shape.stream
                  : key == "graph" || key == "graph id"           ? &shape.graph
                  : key == "registers per thread"                 ? &shape.registers
                  : key == "shared memory"                        ? &shape.shared_bytes
                  : key == "local memory per thread"              ? &shape.local_bytes
                  : key == "bytes"                                ? &shape.bytes
                                                                  : nullptr;
    if (number != nullptr) {
      *number = count();
      event_.has_shape = true;
    } else if (key == "grid" || key == "block") {
      std::array<u64, 3>& sizes = key == "grid" ? shape.grid : shape.block;
      std::size_t at = 0;
      event_.has_shape = true;
      json_.array([&] { sizes[std::min<std::size_t>(at++, 2)] = count(); });
    } else if (key == "call_stack" || key == "scope") {
      const bool is_protons = key == "call_stack";
      event_.has_path = json_.peek() == '[';
      event_.path.clear();
      json_.array([&] {
        event_.path.size() <= format::max_path_depth ? void(event_.path.emplace_back(json_.scalar())) : json_.skip();
      });
      if (!is_protons || event_.path.size() < 2) return;
      event_.path.pop_back();
      event_.path.erase(event_.path.begin());
    } else if (!event_.torch.read(key, json_) && !event_.memory.read(key, json_) &&
               !event_.collective.read(key, json_)) {
      event_.has_details = event_.has_details || key == "kernel_details";
      key == "name" ? void(event_.label = json_.scalar()) : json_.skip();
    }
  }

  [[gnu::flatten]] void add(const chrome_event& event) {
    if (event.phase == 'M' && event.name == "thread_name") trace_.threads[thread_of(event)].name = event.label;
    if (event.phase == 'i' || event.phase == 'I') return add_instant(event);
    const bool floats = event.phase == 'b' || event.phase == 'e';
    if (event.phase != 'X' && event.phase != 'B' && event.phase != 'E' && !floats) return;
    if (event.start == chrome_event::no_time) return void(++bad_);
    if (event.phase == 'X') return add_whole(event);
    const auto entry = begun_.try_emplace(event.process + '\0' + (floats ? "id" + event.id : event.thread)).first;
    std::vector<chrome_event>& begun = entry->second;
    if (event.phase == 'B' || event.phase == 'b')
      return begun.size() < most_begun ? begun.push_back(event) : void(++bad_);
    if (begun.empty()) return void(++bad_);
    auto match = std::find_if(begun.rbegin(), begun.rend(), [&](const auto& each) { return each.name == event.name; });
    if (match == begun.rend()) match = begun.rbegin();
    match->duration = event.start - match->start;
    add_whole(*match);
    begun.erase(std::next(match).base());
    if (begun.empty()) begun_.erase(entry);
  }

  [[gnu::noinline]] void add_instant(const chrome_event& event) {
    const auto row = event.memory.row(event.name);
    if (!row) return;
    if (event.start == chrome_event::no_time) return void(++bad_);
    trace_.allocations.push_back({event.start, row->address, row->bytes, row->allocated, row->reserved,
                                  thread_of(event), static_cast<std::uint16_t>(row->device), row->action});
  }

  [[gnu::noinline, gnu::flatten]] void add_whole(const chrome_event& event) {
    constexpr std::array<string_view, 9> not_scopes = {
        "gpu_user_annotation", "overhead",           "Trace",         "cuda_sync", "warp", "probe",
        "compilation",         "kernlight_operator", "kernlight_wait"};
    const string_view category = event.category;
    if (event.duration < 0) return void(++bad_);
    if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime" || category == "launch" ||
        (category.empty() && event.correlation != 0 && !event.has_details)) {
      trace_.calls.push_back({event.start, event.correlation, thread_of(event)});
      if (!category.empty() && category != "launch") add_span(event, span_source::call);
    } else if (category == "python_function") {
      add_span(event, span_source::frame);
    } else if (category == "kernel" || category == "Kernel" || event.has_details) {
      add_work(event, format::operation::kernel);
    } else if (category == "gpu_memcpy" || category == "Memcpy") {
      add_work(event, format::operation::copy);
    } else if (category == "gpu_memset" || category == "Memset") {
      add_work(event, format::operation::memset);
    } else if (std::find(not_scopes.begin(), not_scopes.end(), category) == not_scopes.end()) {
      add_span(event, span_source::scope);
    }
  }

  [[gnu::noinline]] void add_span(const chrome_event& event, span_source source) {
    const torch_arguments& torch = event.torch;
    const u64 step = format::hash(event.name) + 3 * format::hash(event.category) + (torch.forward_thread != 0 ? 1 : 0);
    const auto [known, is_new] = steps_.try_emplace(step, known_step{static_cast<std::uint32_t>(steps_.size())});
    if (is_new) {
      const torch_meaning meaning = meaning_of(event, source);
      const bool is_torchs = meaning.role != format::name_role::text || meaning.wait;
      if (is_torchs) trace_.process.flags |= format::process::with_operators;
      known->second.is_kept = is_torchs || source == span_source::scope;
      known->second.keeps_values = format::keeps_values(event.name);
    }
    if (!known->second.is_kept || (event.phase == 'b' && source != span_source::scope)) return;

    const std::uint32_t thread = thread_of(event);
    std::array<u64, 6> identity = {step, thread, torch.forward_thread};
    const bool has_inputs = !torch.sizes.empty() && trace_.kinds.size() < most_kinds_with_inputs;
    if (has_inputs) identity[3] = format::hash(torch.sizes), identity[4] = format::hash(torch.types);
    if (has_inputs && known->second.keeps_values) identity[5] = format::hash(torch.values);
    lacks_inputs_ = lacks_inputs_ || (!has_inputs && !torch.sizes.empty());
    const auto [kind, is_new_kind] =
        kinds_.try_emplace(format::hash({reinterpret_cast<const char*>(identity.data()), sizeof identity}),
                           static_cast<std::uint32_t>(kinds_.size()));
    if (is_new_kind) {
      const std::string inputs = has_inputs ? torch.inputs(known->second.keeps_values) : "";
      trace_.kinds.push_back({event.name.substr(0, format::max_text_bytes), meaning_of(event, source),
                              torch.forward_thread, thread,
                              static_cast<std::uint32_t>(inputs.empty() ? 0 : out_.name(inputs)), known->second.number,
                              source == span_source::scope});
    }
    const u64 number = source == span_source::call ? event.correlation : torch.sequence.value_or(foreign_trace::none);
    (event.phase == 'b' ? trace_.floating : trace_.spans)
        .push_back({event.start, event.duration, kind->second, static_cast<std::uint32_t>(number)});
  }

  static torch_meaning meaning_of(const chrome_event& event, span_source source) {
    const string_view name = string_view(event.name).substr(0, format::max_text_bytes);
    return source == span_source::call ? meaning_of_call(name)
                                       : meaning_of_event(event.category, name, event.torch.forward_thread != 0);
  }

  std::uint32_t thread_of(const chrome_event& event) {
    if (latest_thread_ < trace_.threads.size()) {
      const auto& latest = trace_.threads[latest_thread_];
      if (latest.id == event.thread && latest.process == event.process) return latest_thread_;
    }
    key_.assign(event.process).append(1, '\0').append(event.thread);
    const auto [number, is_new] = threads_(key_);
    if (is_new) trace_.threads.push_back({event.process, event.thread, ""});
    return latest_thread_ = number;
  }

  [[gnu::noinline]] void add_work(const chrome_event& event, format::operation operation) {
    chrome_event::numbers given = event.shape;
    if (given.stream == 0) {
      const std::size_t digits = std::min(event.thread.size(), event.thread.find_first_of("0123456789"));
      given.stream = text::leading_number(string_view(event.thread).substr(digits)).value_or(0);
    }
    const bool is_collective = event.collective.has_group() && operation == format::operation::kernel;
    const std::array<u64, 2> identity = {
        format::hash({reinterpret_cast<const char*>(&given), sizeof given}),
        format::hash(event.name) + static_cast<u64>(operation) + (is_collective ? event.collective.hash() : 0)};
    const auto [shape, is_new] = shapes_({reinterpret_cast<const char*>(identity.data()), sizeof identity});
    if (is_new) trace_.shapes.push_back(shape_of(event.name, given, operation));
    if (is_new && is_collective) trace_.shapes.back().collective = event.collective.call(event.name, out_);
    if (is_collective && event.collective.sequence() != 0 && event.correlation != 0)
      trace_.sequences[event.correlation] = event.collective.sequence();
    u64 path = event.has_path ? 0 : foreign_trace::none;
    for (std::size_t at = 0; event.has_path && at < event.path.size(); ++at)
      path = out_.name(event.path[at], path, format::name_role::scope);
    trace_.works.push_back({event.start, event.duration, event.correlation, shape, static_cast<std::uint32_t>(path)});
  }

  foreign_trace::shape shape_of(string_view name, const chrome_event::numbers& given, format::operation operation) {
    const format::gpu_work where{
        .device = given.device % format::max_devices, .stream = given.stream, .graph = given.graph};
    if (operation == format::operation::kernel) {
      return {format::kernel{where, out_.name(name), 0, given.grid[0], given.grid[1], given.grid[2], given.block[0],
                             given.block[1], given.block[2], given.registers, 0, given.shared_bytes,
                             given.local_bytes}};
    }
    // "Memcpy HtoD (Pageable -> Device)", "copy pageable to device" or "Memset (Device)".
    const string_view arrow = name.find("->") != string_view::npos ? "->" : " to ";
    const bool is_copy = operation == format::operation::copy;
    return {std::nullopt,
            {where, operation, memory_named(is_copy ? text::before(name, arrow) : ""),
             memory_named(is_copy ? text::after(name, arrow) : name), given.bytes}};
  }

  static constexpr std::size_t most_begun = 4096, most_kinds_with_inputs = format::max_names / 4;

  json::reader json_;
  std::uint32_t latest_thread_ = 0;
  builder& out_;
  foreign_trace trace_;
  chrome_event event_;
  numbering threads_, shapes_;
  std::unordered_map<u64, known_step> steps_;
  std::unordered_map<u64, std::uint32_t> kinds_;
  std::map<std::string, std::vector<chrome_event>> begun_;
  std::string key_;
  u64 bad_ = 0;
  bool lacks_inputs_ = false;
};

}  // namespace

bool is_chrome(string_view beginning) {
  const string_view text = text::trimmed(beginning);
  if (text.starts_with('[')) return text.find("\"ph\"") != string_view::npos;
  return text.starts_with('{') && text.find("\"traceEvents\"") != string_view::npos;
}

void import_chrome(json::text_stream& text, builder& out) { chrome_import(text, out).run(); }

}  // namespace kernlight::importers
