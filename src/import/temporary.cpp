#include "import/temporary.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>

namespace kernlight::importers {
namespace {

std::string temporary_name() {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) / "kernlight-XXXXXX";
}

[[noreturn]] void fail_to_make_temporary_file() {
  throw std::runtime_error(
      fmt::format("cannot make a temporary file: {}. Set TMPDIR to a writable folder.", std::strerror(errno)));
}

}  // namespace

std::shared_ptr<std::FILE> temporary_file(const std::function<void(const std::filesystem::path&)>& while_named) {
  std::string name = temporary_name();
  const int descriptor = mkstemp(name.data());
  std::FILE* opened = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (opened == nullptr) fail_to_make_temporary_file();
  std::shared_ptr<std::FILE> file(opened, std::fclose);
  const std::unique_ptr<const char, int (*)(const char*)> named(name.c_str(), unlink);
  if (while_named) while_named(name);
  return file;
}

std::shared_ptr<const std::filesystem::path> temporary_folder() {
  std::string name = temporary_name();
  if (mkdtemp(name.data()) == nullptr) fail_to_make_temporary_file();
  return {new std::filesystem::path(name), [](const std::filesystem::path* folder) {
            std::error_code ignored;
            remove_all(*folder, ignored);
            delete folder;
          }};
}

void unpack(json::text_stream& text, std::FILE* out) {
  do {
    const std::string_view bytes = text.window();
    if (std::fwrite(bytes.data(), 1, bytes.size(), out) != bytes.size()) fail_to_write_temporary_file();
    text.consume(bytes.size());
  } while (text.read_more());
  if (std::fflush(out) != 0) fail_to_write_temporary_file();
}

void fail_to_write_temporary_file() {
  throw std::runtime_error(
      fmt::format("cannot write a temporary file: {}. Set TMPDIR to a folder with space.", std::strerror(errno)));
}

}  // namespace kernlight::importers
