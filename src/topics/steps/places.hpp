// Where in the program a part of a step was spent.
#pragma once

#include <fmt/format.h>

#include "code/origin.hpp"
#include "stream/sites.hpp"
#include "topics/steps/parts.hpp"

namespace kernlight::topics {

using format::u64;

// Where the host was, in words that are the same in every file.
struct host_place {
  part kind = part::other;
  std::string what;  // an operator, a call, a range or a module
  std::string file;
  u64 line = 0;
  bool is_upload = false;           // a synchronization within a copy to the GPU
  bool is_within_operator = false;  // a late launch, for which `what` is the operator that kept the host

  static host_place at(const stream::site& site, part kind, std::string what) {
    const auto source = site.source();
    return {kind, std::move(what), source ? source->file : "", source ? source->line : 0};
  }

  auto operator<=>(const host_place&) const = default;
  [[nodiscard]] std::optional<code::source_line> source() const {
    return file.empty() ? std::nullopt : std::optional(code::source_line{file, line});
  }
  // Such as "aten::item at train.py:48".
  [[nodiscard]] std::string label() const {
    return code::at_line(kind == part::data ? "DataLoader" : what, file, line);
  }
  void fields(auto& visit) { visit(kind, what, file, line, is_upload, is_within_operator); }
};

struct idle_row {
  u64 ns = 0, exposed_ns = 0;  // see sweep.hpp
  u64 waits = 0;

  void operator+=(const idle_row& more) { ns += more.ns, exposed_ns += more.exposed_ns, waits += more.waits; }
  void fields(auto& visit) { visit(ns, exposed_ns, waits); }
};

// Without a GPU, a call at such a site is the work of a step.
inline bool computes_on_host(const stream::site& at) {
  return at.loader == nullptr && (at.outermost_op == &at || at.backward == &at) && !at.communicates();
}

}  // namespace kernlight::topics
