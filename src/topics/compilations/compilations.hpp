// Compilations and autotunings, and why a kernel was compiled again.
#pragma once

#include <span>

#include "code/origin.hpp"
#include "format/value_text.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

struct change {
  std::string what;  // constexpr, dtype, alignment, option, target or source
  std::string name, from, to;
};

struct compilation_row {
  std::string name, hash, language, backend, variant;
  std::size_t scope = 0;
  u64 flags = 0, pid = 0, unix_ns = 0;
  std::optional<u64> duration;
  std::string encoded_facts;
  bool is_steady = true;
  // Against the most similar of the kernel's earlier compilations. Empty for the first, and for a hash seen before.
  std::string compared_with;
  std::vector<change> changes;

  [[nodiscard]] bool cache_hit() const { return (flags & format::compilation::cache_hit) != 0; }
  // "here", "worker" or "earlier".
  [[nodiscard]] std::string_view origin() const;
  // Null for what is not Triton's. docs/format.md lists the members.
  [[nodiscard]] value facts() const;
  void fields(auto& visit) {
    visit(name, hash, language, backend, variant, scope, flags, pid, unix_ns, duration, encoded_facts, is_steady);
  }
};

struct trial_row {
  value config;
  std::string hash;
  std::optional<u64> duration;
  bool winner = false;

  void fields(auto& visit) { visit(config, hash, duration, winner); }
};

struct tuning_row {
  std::string name;
  value key;
  bool cached = false, is_steady = true;
  std::vector<trial_row> trials;

  void fields(auto& visit) { visit(name, key, cached, is_steady, trials); }
};

class compilations {
 public:
  static constexpr auto name = "compilations";

  void read(const format::compilation& made, stream::context& in);
  void read(const format::trial& trial, stream::context& in);
  void merge(compilations& part, const stream::placement& at);
  void finish(const summary& all);
  void fields(auto& visit) { visit(rows, tunings); }
  void describe(const question& asked, report::section& into) const;
  static void find(const question& asked, finding_list& out);

  // Only Triton's.
  [[nodiscard]] std::span<const compilation_row* const> of_kernel(const std::string& kernel) const;

  std::vector<compilation_row> rows;
  std::vector<tuning_row> tunings;

 private:
  std::optional<u64> latest_tuning_;
  std::unordered_map<std::string_view, std::vector<const compilation_row*>> by_kernel_;
};

// Each that ran for so long, once, with the GPU time of its launches.
std::vector<std::pair<const compilation_row*, u64>> launched_compilations(const summary& all, u64 least_ns);
// Where a Triton kernel is defined.
std::optional<code::source_line> defined_at(const summary& all, const std::string& hash);

// The part of Triton's metadata that was asked for, as opposed to what the compiler found.
value options_of(const value& facts);

// Counted as Triton does: the 32-bit words of a thread's local memory.
std::optional<u64> spills_of(const value& facts);

void explain_recompilations(std::vector<compilation_row>& rows);

std::vector<change> changes_between(const compilation_row& before, const compilation_row& now);
// Such as "BLOCK 64 -> 128, x *fp32 -> *fp16".
std::string describe_changes(const std::vector<change>& changes);

inline std::string short_hash(const std::string& hash) { return hash.empty() ? "-" : hash.substr(0, 8); }

// What a recording lacks of Triton's kernels, though nothing was lost, and how to get it.
struct missing {
  static constexpr auto name = "missing";
  static constexpr bool has_notices = true;

  static std::vector<std::string> list(const question& asked);
  static void describe(const question& asked, report::section& into);
};

}  // namespace kernlight::topics
