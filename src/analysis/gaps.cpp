#include "analysis/gaps.hpp"

#include <fmt/format.h>

namespace kernlight::analysis {

constexpr std::size_t most_texts = 100;

void gaps::operator()(const format::loss& loss) {
  dropped_ += loss.count;
  const std::string what(loss.what);
  losses_[losses_.size() < most_texts || losses_.contains(what) ? what : "other events"] += loss.count;
}

void gaps::operator()(const format::note& note) {
  auto& texts = (note.flags & format::note::gap) != 0 ? gaps_ : notes_;
  if (texts.size() < most_texts) texts.emplace_back(note.text);
}

std::vector<std::string> gaps::warnings(const format::reader& file) const {
  std::vector<std::string> all = file.faults();
  for (const auto& [what, count] : losses_) all.push_back(fmt::format("dropped {} {}", count, what));
  all.insert(all.end(), gaps_.begin(), gaps_.end());
  return all;
}

}  // namespace kernlight::analysis
