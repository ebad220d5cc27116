#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/table.hpp"

struct ZSTD_DCtx_s;

namespace kernlight::format {

struct chunk_header;

// One visitor from a function for each kind of record.
template <class... Functions>
struct visitors : Functions... {
  using Functions::operator()...;
};
template <class... Functions>
visitors(Functions...) -> visitors<Functions...>;

struct chunk_position {
  u64 offset = 0, sequence = 0;
  bool operator==(const chunk_position&) const = default;
  void fields(auto& visit) { visit(offset, sequence); }
};

// A file, or a part of one that holds many recordings.
struct location {
  location(std::filesystem::path file = {}) : path(std::move(file)) {}

  std::filesystem::path path;
  u64 offset = 0;
  std::optional<u64> bytes;
  std::optional<chunk_position> tail;  // reading goes on here after the first chunk
};

// Streams the whole chunks of a recording, one in memory at a time, and lists what it had to pass over.
class reader {
 public:
  // Throws std::runtime_error, with the remedy, if the file is unreadable, foreign or of a newer format.
  explicit reader(const location& file);

  // Calls `visit(record)` for each record of a kind that it accepts; other tables are not decoded.
  // `visit` may throw `malformed` to give up the rest of a chunk. Texts live only for the call.
  template <class Visitor>
  void read(Visitor&& visit, const std::function<void(u64 offset)>& progress = {}) {
    while (read_chunk(visit)) {
      if (progress) progress(offset_);
    }
    note_missing_end();
  }

  // The same for the next chunk alone. False if there is none.
  template <class Visitor>
  bool read_chunk(Visitor&& visit) {
    const auto chunk = next_chunk();
    if (!chunk) return false;
    auto note_end = [&](const checkpoint& mark) { finalized_ = (mark.flags & checkpoint::last) != 0; };
    try {
      for (byte_cursor tables(*chunk); tables.left() > 0;) {
        const u64 kind = tables.varint();
        const std::string_view body = tables.sized();
        std::apply([&](auto... record) { (offer<decltype(record)>(kind, body, visit), ...); }, all_records{});
        offer<checkpoint>(kind, body, note_end);
      }
    } catch (const malformed& fault) {
      add_fault("chunk " + std::to_string(next_sequence_ - 1) + " is malformed: " + fault.what());
    }
    return true;
  }

  // Where the last chunk began, and a way back to it.
  using position = chunk_position;
  [[nodiscard]] position last_chunk() const { return last_chunk_; }
  void go_to(position chunk) {
    tail_.reset();
    offset_ = chunk.offset;
    next_sequence_ = chunk.sequence;
  }

  // To a chunk that is whole, and after which few follow.
  void go_near_end();

  // Empty if the file is whole. Final once `read` has returned.
  [[nodiscard]] const std::vector<std::string>& faults() const { return faults_; }
  [[nodiscard]] std::uint32_t version() const { return version_; }
  [[nodiscard]] u64 size() const { return size_; }
  [[nodiscard]] u64 chunks() const { return chunks_; }

 private:
  template <class Record>
  static void offer(u64 kind, std::string_view body, auto& visit) {
    if constexpr (std::is_invocable_v<decltype(visit), const Record&>) {
      if (kind == Record::kind) decode_table<Record>(body, visit);
    }
  }

  std::optional<std::string_view> next_chunk();
  std::optional<chunk_header> next_header();
  bool unpack(const chunk_header& header, u64 payload_at);
  std::string_view bytes_at(u64 offset, std::size_t count);
  void add_fault(std::string text);
  void note_missing_end();

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> decompressor_;
  std::uint32_t version_ = 0;
  u64 base_ = 0, size_ = 0, offset_ = 0, next_sequence_ = 0, chunks_ = 0;
  position last_chunk_;
  std::optional<position> tail_;
  bool finalized_ = false;
  std::string stored_, raw_;
  std::vector<std::string> faults_;
};

}  // namespace kernlight::format
