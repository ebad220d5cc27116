#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

#include "cli/whole_file.hpp"
#include "record/output_file.hpp"
#include "stream/inputs.hpp"
#include "stream/open.hpp"
#include "text/say.hpp"

namespace kernlight::cli {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void fail(const std::string& path, int code) {
  throw std::runtime_error(
      fmt::format("cannot write {}: {}. Choose a writable place with enough space.", path, std::strerror(code)));
}

void write_and_flush(const std::string& path, std::FILE* file, const std::function<void(std::FILE*)>& write) {
  try {
    write(file);
  } catch (const std::system_error& error) {
    if (std::ferror(file) == 0) throw;
    fail(path, error.code().value());
  }
  if (std::fflush(file) != 0) fail(path, errno);
}

}  // namespace

void write_output(const std::string& path, const std::vector<stream::input>& inputs,
                  const std::function<void(std::FILE*)>& write) {
  if (path == "-") return write_and_flush("the output", stdout, write);
  std::error_code ignored;
  if (std::ranges::any_of(inputs, [&](const stream::input& each) { return fs::equivalent(path, each.path, ignored); }))
    throw std::runtime_error(fmt::format("{} is the recording itself. Give -o another name.", path));
  const fs::path target = record::final_target(path);
  if (record::is_special(target) || record::is_descriptor(target) || is_symlink(target, ignored)) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "w"), std::fclose);
    if (!file) fail(path, errno);
    return write_and_flush(path, file.get(), write);
  }
  const auto or_fail = [&](auto&& step) {
    try {
      return step();
    } catch (const std::system_error& error) {
      fail(path, error.code().value());
    }
  };
  whole_file file = or_fail([&] { return whole_file(target); });
  write_and_flush(path, file.stream(), write);
  or_fail([&] { file.publish(); });
}

std::vector<stream::input> open_files(const std::vector<std::string>& arguments, bool converts_traces) {
  std::vector<stream::input> files = stream::open_inputs(arguments, converts_traces);
  for (const std::string& each : stream::describe_left_out(files.front().left_out)) text::say(each);
  return files;
}

void with_progress(std::string_view verb, const std::function<void(const stream::progress_callback&)>& work) {
  using namespace std::chrono_literals;
  if (isatty(STDERR_FILENO) == 0) return work({});
  auto due = std::chrono::steady_clock::now() + 300ms;
  std::size_t shown = 0;
  const auto clear = [&] {
    if (shown > 0) fmt::print(stderr, "\r{:{}}\r", "", shown);
  };
  try {
    work([&](double done) {
      if (std::chrono::steady_clock::now() < due) return;
      due = std::chrono::steady_clock::now() + 100ms;
      const std::string line = fmt::format("{} {:3.0f}%", verb, done * 100);
      fmt::print(stderr, "\r{}", line);
      shown = line.size();
    });
  } catch (...) {
    clear();
    throw;
  }
  clear();
}

void say_warnings(const std::vector<text::notice>& notices) {
  for (const text::notice& each : notices) {
    if (each.kind == text::notice::warning) text::say("warning: " + each.with_file());
  }
}

topics::summary read_summary(const std::vector<stream::input>& files, const std::string& scheduler) {
  topics::summary summary;
  with_progress("reading", [&](const auto& progress) {
    summary = scheduler.empty() ? topics::summarize(files, progress) : summarize_on_cluster(files, scheduler, progress);
  });
  say_warnings(summary.notices());
  return summary;
}

}  // namespace kernlight::cli
