// What the hardware's counters say of some GPU time: of a kernel, an operator or a module.
#pragma once

#include "stream/counters.hpp"

namespace kernlight::topics {

using format::counter;
using format::u64;

// The parts of a GPU that can be full. With none of them, a kernel waits: `latency`.
enum class unit : std::uint8_t { dram, l2, l1, tensor, instructions, fp64, special, integer, latency, unknown };

inline constexpr std::size_t unit_count = static_cast<std::size_t>(unit::latency);
// Nsight Compute's rules draw the same two lines. From the first on a unit bounds a kernel, and from the second on that
// is at its roof.
inline constexpr double bounding_share = 0.6, roof_share = 0.8;

struct figure {
  double value = 0, margin = 0;  // at 95% confidence

  void fields(auto& visit) { visit(value, margin); }
};

// It is empty for work of a recording without counters.
class counted {
 public:
  // For the work at hand.
  void add(const auto& work, stream::context& in) {
    if (in.counters) add(in.counters->of(work, in), in.own_ns, in.facts.devices[work.device]);
  }
  void add(const counted& more, double part = 1);
  void fields(auto& visit) { visit(sums_); }

  [[nodiscard]] bool empty() const { return sums_.empty(); }
  // Each is missing where it would be a guess. The first is an amount in a nanosecond, or a share.
  [[nodiscard]] std::optional<figure> rate(counter which) const;
  [[nodiscard]] std::optional<figure> share_of(unit which) const;
  // For a share that would be a guess, the top of its margin.
  [[nodiscard]] double likely_share_of(unit which) const;
  // Of the time, were it at the roof of DRAM or of arithmetic, whichever is nearer.
  [[nodiscard]] std::optional<figure> share_at_roof() const;
  // What bounds most of the time.
  [[nodiscard]] unit bound() const;
  // The bytes of DRAM and the instructions of warps that are possible in a nanosecond. Both need figures.
  [[nodiscard]] double peak_rate() const { return sums_.at(0).peak_bytes / sums_.at(0).ns; }
  [[nodiscard]] double issue_rate() const { return sums_.at(0).issue_slots / sums_.at(0).ns; }
  // Nothing if it has figures.
  [[nodiscard]] std::optional<stream::uncounted> left_out() const;

 private:
  struct sums {
    double ns = 0;                             // that has figures
    std::vector<double> left_out_ns{0, 0, 0};  // by the cause
    std::vector<double> bound_ns = std::vector<double>(unit_count + 2);
    format::by_counter<figure> amounts{};
    figure roof_ns;
    double peak_bytes = 0, issue_slots = 0;
    u64 offered = ~u64{0};

    void fields(auto& visit) { visit(ns, left_out_ns, bound_ns, amounts, roof_ns, peak_bytes, issue_slots, offered); }
  };

  void add(const stream::counter_rates& rates, u64 ns, const stream::device_facts& device);
  [[nodiscard]] bool offers(counter which) const {
    return !empty() && (sums_[0].offered >> static_cast<unsigned>(which) & 1) != 0;
  }
  [[nodiscard]] std::optional<figure> unless_a_guess(figure amount, double ns, double peak) const;

  std::vector<sums> sums_;  // none or one, so that it takes little room where there are no counters
};

}  // namespace kernlight::topics
