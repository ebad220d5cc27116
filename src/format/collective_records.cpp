#include "format/collective_records.hpp"

#include <algorithm>
#include <cctype>
#include <string>

#include "text/scan.hpp"

namespace kernlight::format {

collective_kind collective_named(std::string_view word) {
  using enum collective_kind;
  std::string letters;
  for (const unsigned char each : word.substr(0, 64)) {
    if (std::isalpha(each) != 0) letters += static_cast<char>(std::tolower(each));
  }
  constexpr auto known = std::to_array<std::pair<std::string_view, collective_kind>>({{"barrier", barrier},
                                                                                      {"allreduce", all_reduce},
                                                                                      {"allgather", all_gather},
                                                                                      {"reducescatter", reduce_scatter},
                                                                                      {"alltoall", all_to_all},
                                                                                      {"broadcast", broadcast},
                                                                                      {"reduce", reduce},
                                                                                      {"gather", gather},
                                                                                      {"scatter", scatter},
                                                                                      {"sendrecv", unknown},
                                                                                      {"send", send},
                                                                                      {"recv", receive}});
  for (const auto& [part, kind] : known) {
    if (letters.find(part) != std::string::npos) return kind;
  }
  return unknown;
}

u64 bytes_of_element(std::string_view dtype) {
  const std::size_t digits = std::min(dtype.size(), dtype.find_first_of("0123456789"));
  return std::max<u64>(1, text::leading_number(dtype.substr(digits)).value_or(8) / 8);
}

void collective_call::set_members(std::span<const u64> all) {
  const auto is_uneven = [&](u64 one, u64 next) { return next <= one || next - one != all[1] - all[0]; };
  if (!all.empty()) first_rank_plus_one = all[0] + 1;
  if (all.size() > 1 && std::ranges::adjacent_find(all, is_uneven) == all.end()) rank_stride = all[1] - all[0];
}

}  // namespace kernlight::format
