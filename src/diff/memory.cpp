#include "diff/comparison.hpp"

namespace kernlight::diff {

std::vector<memory_peaks> compare_memory(const topics::summary& base, const topics::summary& now) {
  std::vector<memory_peaks> rows = {{"peak_allocated", "peak allocated"}, {"peak_reserved", "peak reserved"}};
  std::map<topics::memory_kind, memory_peaks> kinds;
  for (const auto& [all, side] : {std::pair(&base, &memory_peaks::base), std::pair(&now, &memory_peaks::now)}) {
    const std::vector<topics::device_memory>& devices = all->of<topics::memory>().devices;
    if (devices.empty()) continue;
    const auto& fullest = *std::ranges::max_element(devices, {}, &topics::device_memory::peak_allocated);
    rows[0].*side = fullest.peak_allocated;
    rows[1].*side = std::ranges::max_element(devices, {}, &topics::device_memory::peak_reserved)->peak_reserved;
    if (!fullest.has_allocator) continue;
    for (const auto& [kind, bytes] : by_kind(fullest.at_peak))
      kinds.try_emplace(kind, memory_peaks{name_of(kind), words_for(kind), 0, 0}).first->second.*side = bytes;
  }
  if (!rows[0].base && !rows[0].now) return {};
  if (!rows[0].base || !rows[0].now) return rows;
  for (const auto& [kind, row] : kinds) rows.push_back(row);
  return rows;
}

}  // namespace kernlight::diff
