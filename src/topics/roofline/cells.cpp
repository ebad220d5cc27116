#include "topics/roofline/cells.hpp"

#include <fmt/format.h>

#include <cmath>

#include "text/figures.hpp"

namespace kernlight::topics {
namespace {

using format::value;

struct unit_words {
  std::string_view key, bound, shown, label;
};
constexpr std::array<unit_words, unit_count + 1> words_of_unit = {{
    {"dram", "memory", "DRAM", "of DRAM's bandwidth"},
    {"l2", "memory", "L2", "of L2's bandwidth"},
    {"l1", "memory", "L1", "of the bandwidth of L1 and shared memory"},
    {"tensor", "compute", "tensor", "of the tensor cores"},
    {"issue", "compute", "issue", "of the instructions that the SMs can issue"},
    {"fp64", "compute", "FP64", "of the double-precision units"},
    {"special", "compute", "special", "of the units for exp, sin, division and conversions"},
    {"integer", "compute", "integer", "of the integer units"},
    {"latency", "latency", "latency", ""},
}};

// For JSON, and for people.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> words_of_cause = {
    {{"too_few_samples", "too few samples"},
     {"overlap", "it runs beside other work"},
     {"another_process", "another process was on the GPU"}}};

enum class measure : std::uint8_t { share, bytes, count, ns };

struct named_figure {
  std::string key;
  std::string_view label;
  measure in;
  std::optional<figure> found;
};

std::optional<figure> times(std::optional<figure> it, double factor) {
  return it ? std::optional(figure{it->value * factor, it->margin * factor}) : std::nullopt;
}

std::optional<figure> dram_rate(const counted& work) {
  return times(work.share_of(unit::dram), work.share_of(unit::dram) ? work.peak_rate() : 0);
}

std::vector<named_figure> figures_of(const counted_time& of) {
  const counted& work = of.work;
  const auto amount = [&](counter which) { return times(work.rate(which), of.ns); };
  const auto issued = amount(counter::instructions);
  std::vector<named_figure> all = {
      {"dram_read_bytes", "read from DRAM", measure::bytes, amount(counter::dram_read)},
      {"dram_write_bytes", "written to DRAM", measure::bytes, amount(counter::dram_write)},
      {"bytes_per_s", "of DRAM in a second", measure::bytes, times(dram_rate(work), 1e9)},
      {"l2_bytes", "through L2", measure::bytes, amount(counter::l2_traffic)},
      {"instructions", "instructions of warps", measure::count, times(issued, issued ? work.issue_rate() : 0)},
      {"clock_hz", "cycles in a second", measure::count, times(work.rate(counter::cycles), 1e9)},
      {"occupancy", "of the warps that the GPU can hold", measure::share, work.rate(counter::warps)},
      {"busy_sms", "of the SMs have work", measure::share, work.rate(counter::busy_sms)}};
  for (std::size_t at = 0; at < unit_count; ++at) {
    all.push_back({fmt::format("{}_share", words_of_unit[at].key), words_of_unit[at].label, measure::share,
                   work.share_of(static_cast<unit>(at))});
  }
  all.push_back({"roof_ns", "is its time at the roof", measure::ns, times(work.share_at_roof(), of.ns)});
  return all;
}

value rounded(double amount, measure in) {
  return report::number(in == measure::share ? std::round(amount * 1e4) / 1e4 : std::round(amount));
}

std::optional<double> traffic_ratio(const counted_time& of) {
  const auto rate = dram_rate(of.work);
  return rate && of.least_bytes > 0 ? std::optional(rate->value * of.ns / of.least_bytes) : std::nullopt;
}

value with_margin(std::optional<figure> it, double factor, std::string_view suffix) {
  return it ? fmt::format("{:.0f}+-{:.0f}{}", it->value * factor, std::ceil(it->margin * factor), suffix) : value();
}

std::string in_words(double amount, measure in) {
  const u64 whole = static_cast<u64>(std::clamp(amount + 0.5, 0.0, 0x1p63));
  return in == measure::share   ? fmt::format("{:.1f}%", 100 * amount)
         : in == measure::bytes ? text::bytes(whole)
         : in == measure::ns    ? text::duration(whole)
                                : text::count(whole);
}

}  // namespace

report::row& add_counters(report::row& out, const counted_time& of) {
  if (of.work.empty()) return out;
  value::map cells{{"ns", rounded(of.ns, measure::ns)}}, margins;
  for (const named_figure& each : figures_of(of)) {
    cells.emplace_back(each.key, each.found ? rounded(each.found->value, each.in) : value());
    if (each.found) margins.emplace_back(each.key, rounded(each.found->margin, each.in));
  }
  const unit bound = of.work.bound();
  const unit_words* words = bound == unit::unknown ? nullptr : &words_of_unit.at(static_cast<std::size_t>(bound));
  const auto cause = of.work.left_out();
  const auto ratio = traffic_ratio(of);
  cells.emplace_back("bound", words != nullptr ? words->bound : value());
  cells.emplace_back("unit", words != nullptr && bound != unit::latency ? words->key : value());
  cells.emplace_back("least_bytes", of.least_bytes > 0 ? rounded(of.least_bytes, measure::bytes) : value());
  cells.emplace_back("traffic_ratio", ratio ? rounded(*ratio, measure::share) : value());
  cells.emplace_back("left_out", cause ? words_of_cause.at(static_cast<std::size_t>(*cause)).first : value());
  cells.emplace_back("margins", std::move(margins));
  return out.add("counters", std::move(cells));
}

std::string show_counters(report::row& out, const counted_time& of) {
  const counted& work = of.work;
  if (of.ns == 0) return {};
  if (const unit bound = work.bound(); bound != unit::unknown) {
    const auto share = bound == unit::latency ? std::nullopt : work.share_of(bound);
    const bool is_typical = share && share->value >= bounding_share;
    out.show("bound", fmt::format("{}{}", words_of_unit.at(static_cast<std::size_t>(bound)).shown,
                                  is_typical ? fmt::format(" {:.0f}%", 100 * share->value) : ""));
  }
  out.show("DRAM GB/s", with_margin(dram_rate(work), 1, ""))
      .show("tensor", with_margin(work.rate(counter::tensor), 100, "%"));
  out.show("occupancy", with_margin(work.rate(counter::warps), 100, "%"));
  if (const auto at_roof = work.share_at_roof()) out.show("roof_ns", rounded(at_roof->value * of.ns, measure::ns));
  if (const auto cause = work.left_out())
    return fmt::format("  ({})", words_of_cause.at(static_cast<std::size_t>(*cause)).second);
  if (!work.empty() && work.bound() == unit::unknown) return "  (not told apart from its neighbours)";
  // Less traffic may be what L2 writes back for earlier kernels.
  const auto ratio = traffic_ratio(of);
  const bool is_plain = ratio >= 1.5 && work.share_of(unit::dram).value_or(figure()).value >= bounding_share / 2;
  return ratio && is_plain ? fmt::format("  (moves {:.1f} times its tensors)", *ratio) : "";
}

std::vector<report::row> list_counters(const counted_time& of) {
  std::vector<report::row> rows;
  for (const named_figure& each : figures_of(of)) {
    if (!each.found) continue;
    rows.emplace_back().show("amount", in_words(each.found->value, each.in)).show("label", each.label);
    rows.back().show("margin", "+-" + in_words(each.found->margin, each.in));
  }
  return rows;
}

}  // namespace kernlight::topics
