#include "format/writer.hpp"

#include <zstd.h>

#include "format/framing.hpp"

namespace kernlight::format {

// The columns are either periodic or noise: higher levels cost time and gain next to nothing.
constexpr int compression_level = 1;

writer::writer() : compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
}

std::string_view writer::seal() {
  raw_.clear();
  std::apply([&](auto&... table) { (table.move_to(raw_, scratch_), ...); }, tables_);
  size_bound_ = 0;
  const std::string_view raw = raw_.view();

  const std::size_t header_at = sequence_ == 0 ? sizeof(file_header) : 0;
  const std::size_t payload_at = header_at + sizeof(chunk_header);
  sealed_.resize(std::max(sealed_.size(), payload_at + ZSTD_compressBound(raw.size())));
  const std::size_t stored = ZSTD_compressCCtx(compressor_.get(), &sealed_[payload_at], sealed_.size() - payload_at,
                                               raw.data(), raw.size(), compression_level);
  if (ZSTD_isError(stored) != 0) throw std::runtime_error(ZSTD_getErrorName(stored));

  if (sequence_ == 0) {
    const file_header first;
    std::memcpy(sealed_.data(), &first, sizeof first);
  }
  chunk_header header;
  header.stored_bytes = static_cast<std::uint32_t>(stored);
  header.sequence = sequence_++;
  header.stored_checksum = hash({&sealed_[payload_at], stored});
  header.raw_bytes = static_cast<std::uint32_t>(raw.size());
  header.header_checksum = header.expected_header_checksum();
  std::memcpy(&sealed_[header_at], &header, sizeof header);
  return {sealed_.data(), payload_at + stored};
}

}  // namespace kernlight::format
