#include "stream/open.hpp"

#include <fmt/format.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "format/framing.hpp"
#include "format/reader.hpp"
#include "import/importers.hpp"
#include "stream/in_order.hpp"
#include "stream/inputs.hpp"

namespace kernlight::stream {
namespace {

constexpr std::size_t most_bytes_to_recognise = 16U << 20;

bool needs_converting(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return false;
  std::string head(8, '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return !format::has_file_magic(head);
}

// It has no name, so nothing is left behind however the command ends.
std::shared_ptr<std::FILE> temporary_file() {
  std::error_code ignored;
  std::string name = std::filesystem::temp_directory_path(ignored) / "kernlight-XXXXXX";
  const int descriptor = mkstemp(name.data());
  std::FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (file == nullptr) {
    throw std::runtime_error(
        fmt::format("cannot make a temporary file: {}. Set TMPDIR to a writable folder.", std::strerror(errno)));
  }
  unlink(name.c_str());
  return {file, std::fclose};
}

// A recording that was compressed again.
void unpack(json::text_stream& text, std::FILE* out) {
  do {
    fmt::print(out, "{}", text.window());
    text.consume(text.window().size());
  } while (text.read_more());
  std::fflush(out);
}

const importers::importer* recognise(json::text_stream& text) {
  do {
    for (const importers::importer& each : importers::all) {
      if (each.recognises(text.window())) return &each;
    }
  } while (text.window().size() <= most_bytes_to_recognise && text.read_more());
  return nullptr;
}

// False if it was left for later.
bool convert_if_known(input& file, bool converts_traces) {
  json::text_stream text(file.path);
  const bool is_ours = format::has_file_magic(text.window());
  file.is_foreign = !is_ours;
  const importers::importer* import = is_ours ? nullptr : recognise(text);
  if (!is_ours && import == nullptr) return true;
  if (!converts_traces && !is_ours && !import->has_artifacts) return false;
  file.holder = temporary_file();
  file.data = std::filesystem::path(fmt::format("/proc/self/fd/{}", fileno(file.holder.get())));
  if (is_ours) {
    unpack(text, file.holder.get());
    return true;
  }
  importers::builder out(file.holder.get());
  import->convert(text, out);
  if (!text.fault().empty()) {
    out.add(format::note{fmt::format("the file ends early, after {} bytes of text: {}",
                                     text.position() + text.window().size(), text.fault()),
                         format::note::gap});
  }
  out.finish();
  file.foreign_operators = out.operators(), file.foreign_launches = out.launches();
  return true;
}

// All converted files share the first one's descriptor, because a folder may hold more than a process may open.
void move_behind(const input& first, input& file) {
  const int to = fileno(first.holder.get());
  const auto start = static_cast<std::uint64_t>(lseek(to, 0, SEEK_END));
  off_t copied = 0;
  for (ssize_t sent = 1; sent != 0;) {
    sent = sendfile(to, fileno(file.holder.get()), &copied, 1U << 30);
    if (sent < 0) importers::fail_to_write_temporary_file();
  }
  file.holder = first.holder;
  file.data.path = first.data.path;
  file.data.offset = start;
  file.data.bytes = copied;
}

}  // namespace

void prepare(input& file, bool is_one_of_several, bool converts_traces) try {
  if (!needs_converting(file.path) || convert_if_known(file, converts_traces)) format::reader{file.data};
} catch (const std::runtime_error& error) {
  if (!is_one_of_several) throw;
  file.fault = error.what();
}

std::vector<input> open_inputs(const std::vector<std::string>& arguments, bool converts_traces) {
  std::vector<input> files = find_files(arguments);
  const auto prepared = [&](std::size_t at) {
    prepare(files[at], files.size() > 1, converts_traces);
    return files[at].fault.empty();
  };
  bool any = false;
  const input* first_converted = nullptr;
  map_in_order(files.size(), prepared, [&](std::size_t at, bool is_good) {
    any = any || is_good;
    input& file = files[at];
    if (!is_good) file.holder.reset();
    if (!file.holder) return;
    if (first_converted != nullptr) return move_behind(*first_converted, file);
    first_converted = &file;
    file.data.bytes = file_size(file.data.path);
  });
  if (!any) throw std::runtime_error(files.at(0).fault);
  std::vector<left_out_file> left_out = sort_into_jobs(files);
  if (files.empty()) {
    throw std::runtime_error(
        fmt::format("nothing is left to read; {}. Name the file itself.", describe_left_out(left_out).at(0)));
  }
  files.front().left_out = std::move(left_out);
  return files;
}

}  // namespace kernlight::stream
