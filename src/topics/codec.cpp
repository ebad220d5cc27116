#include "topics/summary.hpp"

#include <bit>

#include "format/value_codec.hpp"

namespace kernlight::topics {
namespace {

constexpr std::string_view summary_mark = "summary of kernlight " KERNLIGHT_VERSION;

// One description serves both ways: each step hands over a value and takes back the one to keep.
template <bool Reads>
class archive {
 public:
  explicit archive(std::string_view bytes = {}) : in_(bytes) {}

  void operator()(auto&&... each) { (pass(each), ...); }
  void pass_summary(summary& whole) {
    pass(whole);
    whole.for_each_topic([&]<class Topic>(Topic& topic) {
      if constexpr (requires { &Topic::merge; }) topic.fields(*this);
    });
  }
  [[nodiscard]] std::string_view written() const { return out_.view(); }

 private:
  u64 number(u64 given) {
    if constexpr (Reads) return in_.varint();
    out_.put_varint(given);
    return given;
  }

  std::size_t size(std::size_t given) {
    const u64 count = number(given);
    if (Reads && count > in_.left()) throw format::malformed("a summary is cut");
    return count;
  }

  void pass(std::string& text) { Reads ? void(text = in_.sized()) : out_.put_sized(text); }
  void pass(std::string_view& /*emptied by the pass*/) {}
  template <format::column_type Type, class Field>
  void pass(format::column<Type, Field>& column) {
    pass(column.held());
  }
  void pass(double& real) { real = std::bit_cast<double>(number(std::bit_cast<u64>(real))); }
  void pass(float& real) {
    real = std::bit_cast<float>(static_cast<std::uint32_t>(number(std::bit_cast<std::uint32_t>(real))));
  }
  void pass(format::value& whole) {
    std::string bytes = format::encode(whole);
    pass(bytes);
    whole = format::decode(bytes);
  }
  void pass(stream::input& file) {
    std::string path = file.path;
    pass(path);
    file = stream::input(path);
  }
  void pass(format::metric_value& held) {
    const u64 index = number(held.index());
    if (index != held.index()) held = index == 1 ? format::metric_value(0.0) : format::metric_value(std::string());
    std::visit([&](auto& inner) { pass(inner); }, held);
  }

  template <class T>
  void pass(T& whole) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      whole = static_cast<T>(number(static_cast<u64>(whole)));
    } else if constexpr (requires { whole.fields(*this); }) {
      whole.fields(*this);
    } else if constexpr (requires { T::kind; }) {
      T::columns(whole, *this);
    } else if constexpr (requires { whole.second; }) {
      (*this)(whole.first, whole.second);
    } else if constexpr (requires { whole.has_value(); }) {
      if (number(whole.has_value()) != 0) pass(!Reads && whole ? *whole : whole.emplace());
    } else if constexpr (requires { whole.resize(0); }) {
      whole.resize(size(whole.size()));
      for (auto& each : whole) pass(each);
    } else if constexpr (requires { typename T::mapped_type; }) {
      pass_entries<std::pair<typename T::key_type, typename T::mapped_type>>(whole);
    } else {
      pass_entries<typename T::key_type>(whole);
    }
  }

  template <class Entry>
  void pass_entries(auto& container) {
    std::vector<Entry> entries(container.begin(), container.end());
    pass(entries);
    if (Reads) container.insert(entries.begin(), entries.end());
  }

  format::byte_cursor in_;
  format::byte_buffer out_;
};

}  // namespace

std::string encode_summary(summary whole) {
  archive<false> out;
  out(std::string(summary_mark));
  out.pass_summary(whole);
  return std::string(out.written());
}

summary decode_summary(std::string_view bytes) {
  archive<true> in(bytes);
  std::string mark;
  in(mark);
  if (mark != summary_mark) {
    throw std::runtime_error("a worker has another version of kernlight. Install " KERNLIGHT_VERSION
                             " on all of them.");
  }
  summary whole;
  in.pass_summary(whole);
  return whole;
}

}  // namespace kernlight::topics
