// The cells of a record's row that follow from it, beside the columns that it declares.
#pragma once

#include "export/batches.hpp"
#include "format/value_text.hpp"
#include "topics/summary.hpp"

namespace kernlight::exporters {

template <class T>
std::optional<T> only_if(bool is_known, T value) {
  return is_known ? std::optional(std::move(value)) : std::nullopt;
}

template <std::size_t Count>
std::string_view word_for(auto code, const std::array<std::string_view, Count>& words) {
  return static_cast<std::size_t>(code) < Count ? words[static_cast<std::size_t>(code)] : "other";
}

// Each gives `cell` what follows from a record. That replaces a declared column of the same name.
void derive(const format::process& it, stream::context& in, auto&& cell) {
  cell("path", in.file.path.native()), cell("rank", in.file.identified(it).rank());
}
void derive(const format::device& it, stream::context& /*in*/, auto&& cell) {
  cell("architecture", 10 * it.major + it.minor);
}
void derive(const format::scope& it, stream::context& in, auto&& cell) {
  cell("name", known_text{it.path, [&] { return std::string_view(in.names[it.path].text); }});
  cell("unfinished", (it.flags & format::scope::unfinished) != 0);
}
void derive(const format::metric& it, stream::context& in, auto&& cell) {
  const format::metric_value held = in.value_of(it);
  const auto* text = std::get_if<std::string>(&held);
  cell("value", text == nullptr ? std::optional(format::as_real(held)) : std::nullopt);
  cell("text", text == nullptr ? std::nullopt : std::optional(*text));
}
void derive(const format::launch& it, stream::context& /*in*/, auto&& cell) {
  static constexpr std::array<std::string_view, 4> words = {"kernel", "copy", "memset", "graph"};
  cell("operation", known_text{static_cast<format::u64>(it.operation), [&] { return word_for(it.operation, words); }});
  cell("withdrawn", it.change() < 0);
}
void derive(const format::transfer& it, stream::context& /*in*/, auto&& cell) {
  cell("name", stream::transfer_name(it));
}
void derive(const format::compilation& it, stream::context& /*in*/, auto&& cell) {
  const format::value facts = format::decode(it.facts);
  cell("cache_hit", (it.flags & format::compilation::cache_hit) != 0), cell("registers", facts["registers"].count());
  cell("spills", topics::spills_of(facts)), cell("options", describe_members(topics::options_of(facts)));
}
void derive(const format::trial& it, stream::context& /*in*/, auto&& cell) {
  cell("winner", (it.flags & format::trial::winner) != 0);
}
void derive(const format::note& it, stream::context& /*in*/, auto&& cell) {
  cell("is_gap", (it.flags & format::note::gap) != 0);
}
void derive(const format::operator_call& it, stream::context& in, auto&& cell) {
  static constexpr std::array<std::string_view, 10> words = {"",       "",     "",      "",         "",
                                                             "module", "line", "range", "operator", "backward"};
  const stream::site& at = in.sites[it.site];
  cell("name", known_text{at.id, [&] { return std::string_view(at.text); }});
  cell("kind", known_text{at.id, [&] { return word_for(at.role, words); }});
}
void derive(const format::host_wait& it, stream::context& /*in*/, auto&& cell) {
  static constexpr std::array<std::string_view, 5> words = {"synchronization", "garbage_collection", "compilation",
                                                            "allocation", "recording"};
  cell("kind", word_for(it.cause, words));
}
void derive(const format::allocation& it, stream::context& /*in*/, auto&& cell) {
  static constexpr std::array<std::string_view, 7> actions = {"allocate", "release", "fail", "identify",
                                                              "open",     "hold",    "peak"};
  static constexpr std::array<std::string_view, 8> kinds = {
      "tensor", "segment", "expandable_segment", "device", "pool", "mapped", "managed", "pinned"};
  cell("event", word_for(it.action, actions)), cell("kind", word_for(it.from, kinds));
}

// The columns `operator`, `module`, `line` and `backward`.
void cells_of_site(const stream::site& at, auto&& cell) {
  const auto text_of = [](const stream::site* step, auto get) {
    return only_if(step != nullptr, known_text{step != nullptr ? step->id : 0, [step, get] { return get(*step); }});
  };
  const auto whole = [](const stream::site& it) { return std::string_view(it.text); };
  cell("operator", text_of(at.op, whole));
  cell("module", text_of(at.module, [](const stream::site& it) {
         return it.module_path().empty() ? it.module_class() : it.module_path();
       }));
  cell("line", text_of(at.line, whole));
  cell("backward", at.backward != nullptr);
}

}  // namespace kernlight::exporters
