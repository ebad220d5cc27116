#include "format/reader.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <cerrno>

#include "format/framing.hpp"

namespace kernlight::format {
namespace {

constexpr std::size_t max_listed_faults = 10;
constexpr std::size_t search_window = 64U << 10;

// A file that was cut inside its magic still counts.
bool begins_like_a_recording(std::string_view head) {
  const auto magic = file_header{}.magic;
  return !head.empty() && std::string_view(magic.data(), magic.size()).starts_with(head.substr(0, magic.size()));
}

std::optional<chunk_header> parse_header(std::string_view bytes) {
  chunk_header header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != chunk_magic || header.header_checksum != header.expected_header_checksum()) return std::nullopt;
  return header;
}

}  // namespace

reader::reader(const location& file)
    : path_(file.path),
      file_(nullptr, std::fclose),
      decompressor_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      base_(file.offset),
      tail_(file.tail) {
  const std::filesystem::path& path = path_;
  if (!decompressor_) throw std::bad_alloc();
  std::error_code failure;
  const auto status = std::filesystem::status(path, failure);
  if (!failure && !is_regular_file(status)) {
    throw std::runtime_error(
        fmt::format("cannot read {}: it is not a regular file. Copy it to one first.", path.string()));
  }
  file_.reset(std::fopen(path.c_str(), "rbe"));
  if (!file_) {
    const char* remedy = errno == EACCES ? "Only its owner may read a recording: ask for a copy or for `chmod`."
                                         : "Check the path; `kernlight run` prints where it writes.";
    throw std::runtime_error(fmt::format("cannot read {}: {}. {}", path.string(), std::strerror(errno), remedy));
  }
  struct stat opened{};
  fstat(fileno(file_.get()), &opened);  // the name may have gone to another file by now
  size_ = file.bytes.value_or(opened.st_size);

  const std::string_view head = bytes_at(0, sizeof(file_header));
  if (!begins_like_a_recording(head)) {
    throw std::runtime_error(fmt::format(
        "{} is not a kernlight recording, nor a trace that it knows{}. Make one with `kernlight run -- COMMAND`.",
        path.string(), head.empty() ? ": it is empty" : ""));
  }
  file_header header;
  if (head.size() == sizeof header) std::memcpy(&header, head.data(), sizeof header);
  version_ = header.version;
  offset_ = head.size();
  if (version_ > format::version) {
    throw std::runtime_error(
        fmt::format("{} has format version {}, and this kernlight reads up to version {}. "
                    "Upgrade kernlight to read this newer file.",
                    path.string(), version_, format::version));
  }
}

std::optional<std::string_view> reader::next_chunk() {
  if (tail_ && chunks_ > 0) go_to(tail_->offset > offset_ ? *tail_ : position{offset_, next_sequence_});
  while (const auto header = next_header()) {
    const u64 header_at = offset_;
    const u64 payload_at = header_at + sizeof(chunk_header);
    // If the payload is bad, bytes may be missing from it: look for the next header inside it too.
    offset_ = payload_at;
    if (header->sequence < next_sequence_) {
      add_fault(
          fmt::format("chunk {} at byte {} is repeated or out of order, and was skipped", header->sequence, header_at));
    } else if (header->stored_bytes > max_chunk_bytes || header->raw_bytes > max_chunk_bytes) {
      add_fault(
          fmt::format("chunk {} at byte {} is over the limit of 16 MiB, and was skipped", header->sequence, header_at));
    } else if (header->stored_bytes > size_ - payload_at) {
      add_fault(fmt::format("the file is cut inside chunk {}, which begins at byte {}", header->sequence, header_at));
    } else if (!unpack(*header, payload_at)) {
      add_fault(fmt::format("chunk {} at byte {} is damaged, and was skipped", header->sequence, header_at));
    } else {
      if (header->sequence > next_sequence_) {
        add_fault(fmt::format("{} chunk(s) before chunk {} are missing", header->sequence - next_sequence_,
                              header->sequence));
      }
      offset_ += header->stored_bytes;
      next_sequence_ = header->sequence + 1;
      last_chunk_ = {header_at, header->sequence};
      ++chunks_;
      return std::string_view(raw_.data(), header->raw_bytes);
    }
  }
  return std::nullopt;
}

void reader::go_near_end() {
  for (u64 back = 4096;; back *= 16) {
    const bool is_far_enough = back >= size_ || back > 2 * max_chunk_bytes;
    go_to({size_ - std::min(size_, back), 0});
    if (is_far_enough) return;
    if (next_chunk()) return go_to(last_chunk_);
  }
}

// Leaves `offset_` at the next valid header.
std::optional<chunk_header> reader::next_header() {
  if (const auto header = parse_header(bytes_at(offset_, sizeof(chunk_header)))) return header;
  if (offset_ < size_ && faults_.empty()) add_fault(fmt::format("the file is cut or damaged at byte {}", offset_));
  const std::string_view magic(chunk_magic.data(), chunk_magic.size());
  for (; offset_ < size_; offset_ += search_window) {
    const std::string_view window = bytes_at(offset_, search_window + sizeof(chunk_header));
    for (std::size_t at = window.find(magic); at < search_window; at = window.find(magic, at + 1)) {
      if (const auto header = parse_header(window.substr(at))) {
        offset_ += at;
        return header;
      }
    }
  }
  return std::nullopt;
}

bool reader::unpack(const chunk_header& header, u64 payload_at) {
  const std::string_view stored = bytes_at(payload_at, header.stored_bytes);
  if (hash(stored) != header.stored_checksum) return false;
  raw_.resize(std::max<std::size_t>(raw_.size(), header.raw_bytes));
  return ZSTD_decompressDCtx(decompressor_.get(), raw_.data(), header.raw_bytes, stored.data(), stored.size()) ==
         header.raw_bytes;
}

// Stops at the size that the file had when it was opened, so a growing file reads as one state.
std::string_view reader::bytes_at(u64 offset, std::size_t count) {
  count = std::min<u64>(count, size_ - std::min(offset, size_));
  stored_.resize(std::max(stored_.size(), count));
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got =
        pread(fileno(file_.get()), &stored_[done], count - done, static_cast<off_t>(base_ + offset + done));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) {
      throw std::runtime_error(
          fmt::format("cannot read {}: {}. Check the disk.", path_.string(), std::strerror(errno)));
    }
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return {stored_.data(), done};
}

void reader::add_fault(std::string text) {
  if (faults_.size() < max_listed_faults) {
    faults_.push_back(std::move(text));
  } else if (faults_.size() == max_listed_faults) {
    faults_.emplace_back("the file has further faults");
  }
}

void reader::note_missing_end() {
  if (finalized_) return;
  add_fault(
      "the recording has no end: its process is still running, was killed or ran out of disk, or the file was cut");
}

}  // namespace kernlight::format
