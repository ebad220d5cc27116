#include "json/reader.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "format/limits.hpp"
#include "text/scan.hpp"
#include "text/utf8.hpp"

namespace kernlight::json {

void reader::point_at_window() {
  at_ = text_.window().data();
  end_ = at_ + text_.window().size();
}

std::uint64_t reader::position() const {
  return text_.position() + static_cast<std::uint64_t>(at_ - text_.window().data());
}

bool reader::refill() {
  if (static_cast<std::size_t>(end_ - at_) > longest_token)
    throw fault(fmt::format("the value at byte {} is over the limit of 16 MiB", position()));
  if (mark_ != nullptr && static_cast<std::size_t>(at_ - mark_) > longest_marked) mark_ = nullptr;
  const std::ptrdiff_t kept = mark_ != nullptr ? at_ - mark_ : 0;
  text_.consume(static_cast<std::size_t>(at_ - kept - text_.window().data()));
  const bool has_more = text_.read_more();
  point_at_window();
  if (mark_ != nullptr) mark_ = at_;
  at_ += kept;
  return has_more;
}

std::string reader::resume_where(const std::function<bool(char, std::string_view)>& is_there) {
  constexpr std::ptrdiff_t look_ahead = 512;
  room_ = marked_room_;
  if (mark_ != nullptr) at_ = mark_;
  char letter = '\0';
  for (bool has_more = true; true; ++at_) {
    while (has_more && end_ - at_ < look_ahead) has_more = refill();
    if (at_ == end_ || (letter != '\0' && (*at_ == '{' || *at_ == '"') &&
                        is_there(letter, {at_, std::min(end_ - at_, look_ahead) + at_})))
      break;
    if (!is_blank(*at_)) letter = *at_ == '\0' ? '?' : *at_;
  }
  const bool is_kept = mark_ != nullptr && static_cast<std::size_t>(at_ - mark_) <= longest_marked;
  return is_kept ? std::string(mark_, at_) : std::string();
}

void reader::fail(std::string_view expected) {
  if (at_ == end_) throw fault(fmt::format("the file is cut at byte {}", position()), true);
  throw fault(fmt::format("the JSON is malformed at byte {}, where {} should be", position(), expected));
}

void reader::fail_nesting() {
  throw fault(fmt::format("at byte {}, the JSON is nested deeper than the limit of {}", position(), deepest_));
}

// Eight bytes at a time, as long as there is no backslash.
std::string_view reader::quoted() {
  constexpr std::uint64_t ones = 0x0101010101010101;
  for (const char* next = at_ + 1; end_ - next >= 8; next += 8) {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, next, sizeof bytes);
    const std::uint64_t quotes = bytes ^ (ones * '"'), slashes = bytes ^ (ones * '\\');
    const std::uint64_t found = (((quotes - ones) & ~quotes) | ((slashes - ones) & ~slashes)) & (ones << 7);
    if (found == 0) continue;
    next += __builtin_ctzll(found) / 8;
    if (*next != '"') break;
    return {std::exchange(at_, next + 1) + 1, next};
  }
  return quoted_slowly();
}

std::string_view reader::quoted_slowly() {
  for (bool has_escapes = false; true;) {
    const char* next = at_ + 1;
    for (; next < end_ && *next != '"'; ++next) {
      if (*next != '\\' || next + 1 == end_) continue;
      has_escapes = true;
      ++next;
    }
    if (next < end_) {
      const std::string_view spelled(at_ + 1, next);
      at_ = next + 1;
      return has_escapes ? unescape(spelled) : spelled;
    }
    if (!refill()) {
      at_ = end_;
      fail("");
    }
  }
}

std::string_view reader::unescape(std::string_view spelled) {
  unescaped_.clear();
  const auto unit_at = [&](std::size_t at) {
    return static_cast<char32_t>(
        text::leading_number(spelled.substr(std::min(at, spelled.size()), 4), 16).value_or(0xfffd));
  };
  for (std::size_t at = 0; at < spelled.size(); ++at) {
    if (spelled[at] != '\\' || at + 1 == spelled.size()) {
      unescaped_ += spelled[at];
      continue;
    }
    const char letter = spelled[++at];
    if (letter != 'u') {
      const std::size_t known = std::string_view("bfnrt").find(letter);
      unescaped_ += known == std::string_view::npos ? letter : "\b\f\n\r\t"[known];
      continue;
    }
    char32_t code = unit_at(at + 1);
    at += 4;
    if (code >> 10 == 0x36 && unit_at(at + 3) >> 10 == 0x37) {
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit_at(at + 3) & 0x3ff);
      at += 6;
    }
    text::append_utf8(unescaped_, code);
  }
  return unescaped_;
}

// Python's NaN and Infinity are taken too.
std::string_view reader::word() {
  if (const char first = *at_;
      (first < '0' || first > '9') && std::string_view("-tfnNI").find(first) == std::string_view::npos)
    fail("a value");
  while (true) {
    const char* next = at_;
    while (static_cast<unsigned char>(*next - '-') <= '9' - '-') ++next;
    while (*next > ',' && *next != ']' && *next != '}' && *next != ':') ++next;
    while (*next == '+' || (*next >= '0' && *next <= '9')) ++next;
    if (next != end_) return {std::exchange(at_, next), next};
    if (!refill()) {
      at_ = end_;
      fail("");
    }
  }
}

void reader::skip_nested() {
  peek() == '{' ? object([&](std::string_view /*key*/) { skip(); }) : array([&] { skip(); });
}

std::string_view reader::scalar() {
  const char first = peek();
  if (first == '"') return quoted();
  if (first != '{' && first != '[') return word();
  skip_nested();
  return {};
}

std::optional<std::int64_t> reader::integer() {
  const std::string_view spelled = scalar();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(spelled.begin(), spelled.end(), number);
  if (error == std::errc() && end == spelled.end()) return number;
  double real = 0;
  const auto [real_end, real_error] = std::from_chars(spelled.begin(), spelled.end(), real);
  if (real_error != std::errc() || real_end != spelled.end() || !(std::abs(real) < 0x1p63)) return std::nullopt;
  return std::llround(real);
}

std::optional<std::int64_t> reader::microseconds_as_ns() {
  constexpr std::int64_t most = std::int64_t{1} << 52;  // so that a sum of two in nanoseconds fits
  const std::string_view spelled = scalar();
  std::int64_t whole = 0, fraction = 0;
  auto [next, error] = std::from_chars(spelled.begin(), spelled.end(), whole);
  if (error != std::errc() || whole >= most || whole <= -most) return std::nullopt;
  if (next != spelled.end() && *next == '.') {
    ++next;
    for (std::int64_t weight = 1000; next != spelled.end() && *next >= '0' && *next <= '9'; weight /= 10)
      fraction += weight * (*next++ - '0');
  }
  if (next == spelled.end()) return whole * 1000 + (spelled[0] == '-' ? -1 : 1) * ((fraction + 5) / 10);
  long double real = 0;
  const auto [end, real_error] = std::from_chars(spelled.begin(), spelled.end(), real);
  if (real_error != std::errc() || end != spelled.end() || !(std::abs(real) < most)) return std::nullopt;
  return std::llround(real * 1000);
}

format::value reader::value() {
  if (peek() == '{') {
    format::value::map members;
    object([&](std::string_view key) {
      std::string name(key);
      members.emplace_back(std::move(name), value());
    });
    return members;
  }
  if (peek() == '[') {
    format::value::list items;
    array([&] { items.push_back(value()); });
    return items;
  }
  if (peek() == '"') return quoted();
  const std::string_view spelled = word();
  const auto is_all_of = [&](auto& number) {
    const auto [end, error] = std::from_chars(spelled.begin(), spelled.end(), number);
    return error == std::errc() && end == spelled.end();
  };
  if (spelled == "null") return {};
  if (spelled == "true" || spelled == "false") return spelled == "true";
  if (spelled == "NaN" || spelled.ends_with("Infinity"))
    return spelled == "NaN" ? "nan" : spelled[0] == '-' ? "-inf" : "inf";
  if (std::int64_t number = 0; is_all_of(number)) return number;
  if (std::uint64_t number = 0; is_all_of(number)) return number;
  if (spelled.size() > 1 && spelled.find_first_not_of("0123456789", 1) == std::string_view::npos) return spelled;
  if (double number = 0; is_all_of(number) && std::isfinite(number)) return number;
  fail("a value");
}

format::value parse(std::string_view whole) try {
  text_stream text = text_stream::of(whole);
  reader in(text, format::max_value_depth - 8);  // it may be stored a few levels down
  format::value parsed = in.value();
  return in.peek() == '\0' ? std::move(parsed) : format::value();
} catch (const reader::fault&) {
  return {};
}

}  // namespace kernlight::json
