// Chrome's JSON, as torch.profiler, Proton, JAX and our own export write it. A fault costs only the event or the member
// that has it.
#include <fmt/format.h>

#include "import/chrome_timeline.hpp"
#include "import/importers.hpp"
#include "json/mend.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

using std::string_view;

// `letter` is the last before `text` that is no blank. The arguments of an event follow a colon.
bool begins_event(char letter, string_view text) {
  return text.starts_with('{') && letter != ':' && letter != '"' &&
         json::begins_with_key(text::trimmed(text.substr(1, 256)), " ph cat name pid tid ts dur args id bp ");
}

bool begins_member(char /*letter*/, string_view text) {
  return json::begins_with_key(text, " traceEvents deviceProperties baseTimeNanoseconds host_name distributedInfo ");
}

class chrome_import {
 public:
  chrome_import(json::text_stream& text, builder& out) : json_(text, deepest), out_(out), timeline_(out) {}

  void run() {
    try {
      // Proton writes a document for each stream.
      while (json_.peek() != '\0') {
        if (json_.take('{')) {
          read_document();
        } else {
          json_.take('[') ? read_events() : json_.fail("an object");
        }
      }
    } catch (const json::reader::fault& fault) {
      out_.add(format::note{fault.what(), format::note::gap});
    }
    if (damaged_ > 0) out_.add(format::loss{"damaged event(s). In the first, " + first_fault_, damaged_});
    timeline_.finish();
  }

 private:
  static constexpr unsigned deepest = 64;

  void read_document() {
    const std::size_t first_thread = trace_.threads.size();
    trace_.common.rank_plus_one = trace_.common.ranks = 0;
    bool has_events = false;
    for (is_over_ = false; !is_over_ && !json_.take('}'); json_.take(',')) {
      json_.mark();
      bool is_at_events = false;
      try {
        const std::string key(json_.key());
        is_at_events = key == "traceEvents" && json_.take('[');
        if (!is_at_events) read_member(key);
        if (!is_at_events && json_.peek() != ',' && json_.peek() != '}') json_.fail("a comma or }");
      } catch (const json::reader::fault& fault) {
        json_.resume_where([&](char letter, string_view text) {
          return begins_member(letter, text) || (has_events && begins_event(letter, text));
        });
        is_at_events = json_.peek() == '{';
        is_over_ = json_.peek() == '\0';
        if (is_over_ && (fault.is_cut || !has_events)) throw;
        if (is_at_events) count_damage(fault);
      }
      if (is_at_events) has_events = true, read_events();
    }
    name_rank(first_thread);
  }

  // Of documents that were joined end to end, each is one rank's.
  void name_rank(std::size_t first_thread) {
    if (first_thread == trace_.threads.size()) return;
    const std::size_t process = trace_.threads[first_thread].process;
    const auto is_of_another = [&](const auto& call) {
      return call.thread >= first_thread && trace_.threads[call.thread].process != process;
    };
    if (trace_.common.rank_plus_one == 0 || std::ranges::any_of(trace_.calls, is_of_another)) return;
    trace_.processes[process].rank_plus_one = trace_.common.rank_plus_one;
    trace_.processes[process].ranks = trace_.common.ranks;
  }

  void read_member(string_view key) {
    if (key == "deviceProperties") return json_.array([&] { read_device(); });
    if (key == "baseTimeNanoseconds") return void(trace_.common.unix_start = read_count(json_));
    if (key == "host_name") return void(trace_.host = json_.scalar());
    if (key == "schemaVersion") trace_.writer = "torch.profiler";
    if (key != "distributedInfo") return json_.skip();
    json_.object([&](string_view inner) {
      if (inner == "rank") return void(trace_.common.rank_plus_one = read_count(json_) + 1);
      inner == "world_size" ? void(trace_.common.ranks = read_count(json_)) : json_.skip();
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
    foreign_trace::device made;
    json_.object([&](string_view key) {
      if (const auto field = fields.find(key); field != fields.end())
        return void(made.properties.*field->second = read_count(json_));
      key == "name" ? void(made.name = json_.scalar()) : json_.skip();
    });
    if (trace_.devices.size() < format::max_devices) trace_.devices.push_back(std::move(made));
  }

  void read_events() {
    for (is_over_ = false; !is_over_ && !json_.take(']'); json_.take(',')) {
      json_.mark();
      try {
        if (json_.peek() != '{') json_.skip(), json_.fail("an event");
        event_.read(json_);
      } catch (const json::reader::fault& fault) {
        const bool is_mended = read_mended(json_.resume_where(begins_event));
        is_over_ = json_.peek() == '\0';
        if (is_over_ && !is_mended) throw;
        if (!is_mended) {
          count_damage(fault);
          continue;
        }
      }
      timeline_.take(event_);
    }
  }

  bool read_mended(string_view damaged) try {
    const auto mended = json::mend_object(damaged, chrome_event::keys);
    if (!mended) return false;
    json::text_stream text = json::text_stream::of(*mended);
    json::reader again(text, deepest);
    event_.read(again);
    return true;
  } catch (const json::reader::fault&) {
    return false;
  }

  void count_damage(const json::reader::fault& fault) {
    if (damaged_++ == 0) first_fault_ = fault.what();
  }

  json::reader json_;
  builder& out_;
  chrome_timeline timeline_;
  foreign_trace& trace_ = timeline_.trace;
  chrome_event event_;
  u64 damaged_ = 0;
  std::string first_fault_;
  bool is_over_ = false;  // the search for the next event or member has reached the end of the file
};

}  // namespace

bool is_chrome(string_view beginning) {
  const string_view text = text::trimmed(beginning);
  if (text.starts_with('[')) return text.find("\"ph\"") != string_view::npos;
  return text.starts_with('{') && text.find("\"traceEvents\"") != string_view::npos;
}

void import_chrome(json::text_stream& text, builder& out) { chrome_import(text, out).run(); }

}  // namespace kernlight::importers
