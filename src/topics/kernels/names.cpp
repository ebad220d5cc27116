#include <numeric>

#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_listed = 5, longest_compared = 256;

// The edits that turn `asked` into some part of `name`.
std::size_t distance(std::string_view asked, std::string_view name) {
  asked = asked.substr(0, longest_compared);
  std::vector<std::size_t> edits(asked.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  std::size_t best = edits.back();
  for (const char letter : name.substr(0, longest_compared)) {
    std::size_t diagonal = 0;
    for (std::size_t at = 1; at < edits.size(); ++at) {
      const std::size_t replaced = diagonal + (asked[at - 1] == letter ? 0 : 1);
      diagonal = std::exchange(edits[at], std::min({replaced, edits[at] + 1, edits[at - 1] + 1}));
    }
    best = std::min(best, edits.back());
  }
  return best;
}

}  // namespace

std::string resolve_kernel(const summary& all, const std::string& name) {
  std::set<std::string> names;
  for (const kernel_row& row : all.of<kernels>().rows) names.insert(row.name);
  for (const compilation_row& row : all.of<compilations>().rows) names.insert(row.name);
  if (names.contains(name)) return name;
  if (names.empty()) {
    throw std::runtime_error(
        fmt::format("there is no kernel \"{}\": none was recorded. `kernlight info` says why.", name));
  }
  const auto has_short_name = [&](const std::string& each) { return short_name(each) == name; };
  const question by_part{all, name};
  std::vector<std::tuple<std::size_t, std::size_t, std::string>> ranked;
  ranked.reserve(names.size());
  for (const std::string& each : names) {
    ranked.emplace_back(by_part.matches(each) || has_short_name(each) ? 0 : 1 + distance(name, each), each.size(),
                        each);
  }
  std::sort(ranked.begin(), ranked.end());
  const auto matches = std::count_if(ranked.begin(), ranked.end(), [](const auto& each) { return get<0>(each) == 0; });
  if (matches == 1) return get<2>(ranked[0]);
  std::string closest;
  for (std::size_t at = 0; at < std::min(most_listed, matches > 0 ? static_cast<std::size_t>(matches) : ranked.size());
       ++at) {
    closest += (at == 0 ? "" : "; ") + text::for_terminal(get<2>(ranked[at]), 120);
  }
  throw std::runtime_error(
      matches > 0
          ? fmt::format("{} kernels have \"{}\" in their name. Give more of one, such as: {}", matches, name, closest)
          : fmt::format("there is no kernel \"{}\". The closest are: {}", name, closest));
}

}  // namespace kernlight::topics
