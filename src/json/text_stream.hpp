// Another tool's file, read as a stream, whether it is plain or has any number of gzip or zstd frames.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

namespace kernlight::json {

class text_stream {
 public:
  // A file that cannot be opened is empty.
  explicit text_stream(const std::filesystem::path& path);

  static text_stream of(std::string_view whole);

  static bool is_compressed(std::string_view head);
  [[nodiscard]] bool is_compressed() const { return decoder_ != nullptr; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // What has been decompressed and not yet consumed. A byte-order mark is left out.
  [[nodiscard]] std::string_view window() const { return std::string_view(text_).substr(consumed_); }
  void consume(std::size_t bytes) {
    consumed_ += bytes;
    position_ += bytes;
  }
  // Extends the window, which may move it. False at the end.
  bool read_more();

  // Of the window's start, in the decompressed text.
  [[nodiscard]] std::uint64_t position() const { return position_; }
  // Why the text ended early, if it did.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  // Takes from `in`, writes at most `room` bytes and returns how many. Throws std::runtime_error.
  struct decoder {
    virtual ~decoder() = default;
    virtual std::size_t decode(std::string_view& in, char* out, std::size_t room) = 0;
    bool inside_frame = false;
  };

 private:
  text_stream() = default;
  std::size_t read_file(char* into, std::size_t room);
  bool refill();

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::unique_ptr<decoder> decoder_;  // none: the file is read straight into the window
  std::string stored_, text_, fault_;
  std::string_view unread_;
  std::size_t consumed_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace kernlight::json
