#include "stream/open.hpp"

#include <fmt/format.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <fstream>

#include "format/framing.hpp"
#include "format/reader.hpp"
#include "import/importers.hpp"
#include "import/temporary.hpp"
#include "stream/in_order.hpp"
#include "stream/inputs.hpp"

namespace kernlight::stream {
namespace {

bool needs_converting(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return false;
  std::string head(8, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return !format::has_file_magic(head);
}

void give_temporary_file(input& file) {
  file.holder = importers::temporary_file();
  file.data = std::filesystem::path(fmt::format("/proc/self/fd/{}", fileno(file.holder.get())));
}

std::vector<input> convert(input file, json::text_stream& text, const importers::importer& import) {
  give_temporary_file(file);
  importers::builder out(file.holder.get());
  import.convert(text, out);
  if (!text.fault().empty()) {
    out.add(format::note{fmt::format("the file ends early, after {} bytes of text: {}",
                                     text.position() + text.window().size(), text.fault()),
                         format::note::gap});
  }
  const std::vector<importers::builder::part> parts = out.finish();
  file.is_part = parts.size() > 1;
  std::vector<input> processes;
  for (const importers::builder::part& each : parts) {
    file.data.bytes = each.bytes, file.foreign_operators = each.operators, file.foreign_launches = each.launches;
    processes.push_back(file);
    file.data.offset += each.bytes;
  }
  return processes;
}

std::vector<input> open_one(input file, bool converts_traces) {
  if (needs_converting(file.path)) {
    json::text_stream text(file.path);
    file.is_foreign = !format::has_file_magic(text.window());
    if (!file.is_foreign) {
      give_temporary_file(file);
      importers::unpack(text, file.holder.get());
      file.data.bytes = file_size(file.data.path);
    } else if (const importers::importer* import = importers::recognise(text)) {
      return converts_traces || import->stays_here ? convert(file, text, *import) : std::vector{file};
    } else if (file.may_be_no_trace && text.fault().empty() && !text.window().empty()) {
      return {};
    }
  }
  const format::reader checks_the_header(file.data);
  return {file};
}

// All converted files share the first one's descriptor, because a folder may hold more than a process may open.
void move_behind(const input& first, std::vector<input>& processes) {
  const int to = fileno(first.holder.get());
  const auto start = static_cast<std::uint64_t>(lseek(to, 0, SEEK_END));
  off_t copied = 0;
  for (ssize_t sent = 1; sent != 0;) {
    sent = sendfile(to, fileno(processes[0].holder.get()), &copied, 1U << 30);
    if (sent < 0) importers::fail_to_write_temporary_file();
  }
  for (input& each : processes) each.holder = first.holder, each.data.path = first.data.path, each.data.offset += start;
}

}  // namespace

std::vector<input> prepare(input file, bool is_one_of_several, bool converts_traces) try {
  return open_one(file, converts_traces);
} catch (const std::runtime_error& error) {
  if (file.may_be_no_trace && dynamic_cast<const importers::not_a_trace*>(&error) != nullptr) return {};
  if (!is_one_of_several) throw;
  file.fault = error.what();
  return {file};
}

std::vector<input> open_inputs(const std::vector<std::string>& arguments, bool converts_traces) {
  std::vector<left_out_file> left_out;
  const std::vector<input> found = find_files(arguments, left_out);
  std::vector<input> files;
  std::optional<input> first_converted;
  map_in_order(
      found.size(), [&](std::size_t at) { return prepare(found[at], found.size() > 1, converts_traces); },
      [&](std::size_t at, std::vector<input> processes) {
        if (processes.empty()) return left_out.push_back({found[at].path, "no trace"});
        if (processes[0].holder)
          first_converted ? move_behind(*first_converted, processes) : void(first_converted = processes[0]);
        std::ranges::move(processes, std::back_inserter(files));
      });
  if (files.empty()) {
    throw std::runtime_error(fmt::format(
        "{} is not a kernlight recording, nor a trace that it knows, and its folder holds none. Make one with "
        "`kernlight run -- COMMAND`.",
        found.at(0).path.string()));
  }
  if (std::ranges::none_of(files, [](const input& each) { return each.fault.empty(); }))
    throw std::runtime_error(files[0].fault);
  std::ranges::move(sort_into_jobs(files), std::back_inserter(left_out));
  if (files.empty()) {
    throw std::runtime_error(
        fmt::format("nothing is left to read; {}. Name the file itself.", describe_left_out(left_out).at(0)));
  }
  files.front().left_out = std::move(left_out);
  return files;
}

}  // namespace kernlight::stream
