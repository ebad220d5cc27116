#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "cli/commands.hpp"
#include "format/hash.hpp"
#include "format/outline.hpp"
#include "record/control_socket.hpp"
#include "record/output_file.hpp"
#include "text/amounts.hpp"
#include "text/escape.hpp"

namespace kernlight::cli {
namespace {

using record::control_address;
using record::control_request;
using record::control_socket;

// The name that the job was given, or that of any of its files.
std::vector<control_address> find_listeners(const std::filesystem::path& path) {
  const auto with_name = [&](format::u64 name) {
    return control_address::all_with(control_address::key_of(path.parent_path(), name));
  };
  std::vector<control_address> all = with_name(format::hash(path.filename().native()));
  const auto outline = all.empty() && is_regular_file(path) ? format::outline_of(path) : std::nullopt;
  return outline ? with_name(outline->process.name) : all;
}

std::string why_unreachable(const std::filesystem::path& path) {
  if (!exists(path)) {
    return "no job on this host records to it. Check the path. A program without Python can be reached once it has "
           "started CUDA.";
  }
  const auto outline = format::outline_of(path);
  if (!outline) return "it is no recording that can be read. Give the file that `kernlight run` writes.";
  if (record::is_in_use(path)) {
    return fmt::format(
        "its job does not answer here. Run this on {}, in the job's container and with its version of kernlight.",
        text::for_terminal(outline->host));
  }
  return outline->is_finalized()
             ? "its job has ended. See `kernlight report`."
             : "its job has ended without closing it, or runs on another host. See `kernlight report`.";
}

// All are asked before any is waited for, so that they act at the same moment.
int ask_all(const std::filesystem::path& path, const control_request& request) {
  constexpr int patience_ms = 30'000;
  std::vector<control_address> all = find_listeners(path);
  // A process has its file a moment before it listens.
  for (int tries = 0; tries < 20 && all.empty() && record::is_in_use(path); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(100)), all = find_listeners(path);
  std::vector<std::pair<std::string, control_socket>> asked;
  bool has_strangers = false;
  for (const control_address& each : all) {
    control_socket socket = control_socket::connect_to(each);
    if (!socket) continue;
    if (!socket.peer_is_own_user()) {
      has_strangers = true;
      continue;
    }
    socket.send({reinterpret_cast<const char*>(&request), sizeof request});
    asked.emplace_back(text::before(each.suffix, "-"), std::move(socket));
  }
  if (asked.empty()) {
    throw std::runtime_error(
        fmt::format("cannot control {}: {}", path.string(),
                    has_strangers ? "its job is another user's. Run this as that user." : why_unreachable(path)));
  }
  int status = 0;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
  for (const auto& [pid, socket] : asked) {
    const auto left =
        std::chrono::duration_cast<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const std::string answer = socket.receive(static_cast<int>(std::max<long>(left.count(), 0)));
    if (!answer.empty() && answer[0] != record::control_failure) {
      fmt::print("process {}: {}\n", pid, text::for_terminal(answer));
      continue;
    }
    text::say(
        fmt::format("process {}: {}", pid,
                    answer.empty() ? "it has not answered. It may be stopped, or have just ended." : answer.substr(1)));
    status = exit_failed;
  }
  return status;
}

}  // namespace

action define_control(CLI::App& command) {
  using verb = control_request::verb;
  static const std::map<std::string, verb> verbs = {
      {"start", verb::start}, {"stop", verb::stop}, {"snapshot", verb::snapshot}, {"status", verb::status}};
  struct arguments {
    std::string file, action, duration;
  };
  const auto given = std::make_shared<arguments>();
  command.add_option("FILE", given->file, "The job's recording, or that of one of its ranks")
      ->required()
      ->type_name("");
  command.add_option("ACTION", given->action)->required()->check(CLI::IsMember(verbs))->type_name("");
  const CLI::Option* duration =
      command.add_option("--duration", given->duration, "With start: stop after this long")->type_name("TIME");
  return [given, duration](const auto& /*wrapped*/) {
    control_request request{verbs.at(given->action)};
    try {
      if (duration->count() > 0 && request.what != verb::start) throw std::invalid_argument("it goes only with start.");
      if (duration->count() > 0) request.duration_ns = text::parse_duration(given->duration);
      if (duration->count() > 0 && request.duration_ns == 0)
        throw std::invalid_argument("give more than 0, such as 10s.");
    } catch (const std::invalid_argument& error) {
      throw wrong_usage(fmt::format("in --duration: {}", error.what()));
    }
    return ask_all(record::exact_recording_path(given->file), request);
  };
}

}  // namespace kernlight::cli
