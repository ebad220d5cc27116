#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "record/descriptor.hpp"

namespace kernlight::record {

// `name`, made absolute. Throws std::invalid_argument if it names no file, and file_error if its folder is missing.
std::filesystem::path exact_recording_path(std::string_view name);

// The same, with ".klt" at its end.
std::filesystem::path recording_path(std::string_view name);

// NAME.klt to NAME.`tag`.klt.
std::filesystem::path sibling_path(const std::filesystem::path& main, std::string_view tag);

// Where a link leads, even if nothing is there. A name for an open descriptor, such as /dev/stdout, is not followed.
std::filesystem::path final_target(std::filesystem::path path);
bool is_descriptor(const std::filesystem::path& path);

// A device, a pipe or a folder.
bool is_special(const std::filesystem::path& path);

// Whether a process is recording to it.
bool is_in_use(const std::filesystem::path& path);

// Throws file_error.
void move_file(const std::filesystem::path& from, const std::filesystem::path& to);

// A file that only its owner may read. It is locked while open, which tells other processes that it is in use.
class output_file {
 public:
  // Gets the file that is in the way, and returns whether it has moved it. Unless that is in use, it is locked
  // meanwhile.
  using way_maker = std::function<bool(const std::filesystem::path& present, bool in_use)>;

  // These give nothing if the name is not to be had, and throw file_error. The first follows links, and takes an empty
  // file, a device or a pipe as it is. The last appends to a file that is not in use.
  static std::optional<output_file> create(const std::filesystem::path& path, const way_maker& make_way);
  static std::optional<output_file> create_new(const std::filesystem::path& path);
  static std::optional<output_file> reopen(const std::filesystem::path& path);

  // Under a name of its own that begins with `path`.
  static output_file create_beside(const std::filesystem::path& path, std::string_view ending = ".partial");

  output_file(output_file&& other) noexcept = default;
  output_file& operator=(output_file&& other) noexcept;
  ~output_file();

  // These throw file_error.
  void append(std::string_view bytes);
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t size) const;
  void replace(const std::filesystem::path& other);

  [[nodiscard]] bool was_deleted() const;
  // False once it has been moved or deleted.
  [[nodiscard]] bool is_at_its_path() const;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  output_file(int number, std::filesystem::path path) : descriptor_(number), path_(std::move(path)) {}
  [[nodiscard]] bool lock() const;
  [[nodiscard]] bool is_empty() const;

  descriptor descriptor_;
  std::filesystem::path path_;
};

}  // namespace kernlight::record
