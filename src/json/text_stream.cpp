#include "json/text_stream.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <cstring>
#include <utility>

namespace kernlight::json {
namespace {

constexpr std::size_t step_bytes = 128U << 10;  // so that each copy stays in the cache

constexpr std::string_view gzip_magic = "\x1f\x8b", zstd_magic = "\x28\xb5\x2f\xfd";

struct gzip_decoder final : text_stream::decoder {
  gzip_decoder() {
    constexpr int gzip_header = 16;
    if (inflateInit2(&stream, MAX_WBITS + gzip_header) != Z_OK) throw std::bad_alloc();
  }
  ~gzip_decoder() override { inflateEnd(&stream); }

  std::size_t decode(std::string_view& in, char* out, std::size_t room) override {
    if (stream.msg != nullptr) throw std::runtime_error(std::string("its gzip data is damaged: ") + stream.msg);
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(out);
    stream.avail_out = static_cast<uInt>(room);
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR) throw std::bad_alloc();
    inside_frame = result != Z_STREAM_END && (inside_frame || stream.avail_in < in.size());
    in.remove_prefix(in.size() - stream.avail_in);
    if (result == Z_STREAM_END) inflateReset(&stream);
    return room - stream.avail_out;
  }

  z_stream stream{};
};

struct zstd_decoder final : text_stream::decoder {
  std::size_t decode(std::string_view& in, char* out, std::size_t room) override {
    if (!context) throw std::bad_alloc();
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out, room, 0};
    const std::size_t result = ZSTD_decompressStream(context.get(), &to, &from);
    if (ZSTD_isError(result) != 0) {
      throw std::runtime_error(std::string("its zstd data is damaged: ") + ZSTD_getErrorName(result));
    }
    if (from.pos > 0 || to.pos > 0) inside_frame = result != 0;
    in.remove_prefix(from.pos);
    return to.pos;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

text_stream::text_stream(const std::filesystem::path& path)
    : path_(path), file_(std::fopen(path.c_str(), "rbe"), std::fclose) {
  refill();
  if (unread_.starts_with(gzip_magic)) {
    decoder_ = std::make_unique<gzip_decoder>();
  } else if (unread_.starts_with(zstd_magic)) {
    decoder_ = std::make_unique<zstd_decoder>();
  } else {
    text_ = std::exchange(unread_, {});
  }
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (decoder_) read_more();
  if (window().starts_with(byte_order_mark)) consume(byte_order_mark.size());
}

text_stream text_stream::of(std::string_view whole) {
  text_stream made;
  made.text_ = whole;
  return made;
}

bool text_stream::is_compressed(std::string_view head) {
  return head.starts_with(gzip_magic) || head.starts_with(zstd_magic);
}

std::size_t text_stream::read_file(char* into, std::size_t room) {
  if (!file_) return 0;
  const std::size_t got = std::fread(into, 1, room, file_.get());
  if (std::ferror(file_.get()) != 0) fault_ = std::strerror(errno);
  if (got < room) file_.reset();
  return got;
}

bool text_stream::refill() {
  stored_.resize(step_bytes);
  unread_ = {stored_.data(), read_file(stored_.data(), stored_.size())};
  return !unread_.empty();
}

bool text_stream::read_more() {
  if (!decoder_ && !file_) return false;
  text_.erase(0, std::exchange(consumed_, 0));
  const std::size_t before = text_.size();
  const std::size_t step = std::max(step_bytes, before / 2);  // so that searching a growing window stays linear
  text_.resize(before + step);
  std::size_t added = 0;
  try {
    if (!decoder_) added = read_file(&text_[before], step);
    while (decoder_ && added < step && fault_.empty()) {
      const bool has_input = !unread_.empty() || refill();
      const std::size_t more = decoder_->decode(unread_, &text_[before + added], step - added);
      added += more;
      if (has_input || more > 0) continue;
      if (decoder_->inside_frame) fault_ = "its compressed data is cut";
      break;
    }
  } catch (const std::runtime_error& error) {
    fault_ = error.what();
  }
  text_.resize(before + added);
  return added > 0;
}

}  // namespace kernlight::json
