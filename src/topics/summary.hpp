// What one pass over recordings gives. Its size depends on the number of names, not of launches.
#pragma once

#include "topics/list.hpp"

namespace kernlight::topics {

struct summary : stream::overview {
  template <class Topic>
  [[nodiscard]] const Topic& of() const {
    return std::get<Topic>(topics);
  }
  void for_each_topic(auto&& visit) const {
    std::apply([&](const auto&... each) { (visit(each), ...); }, topics);
  }
  void for_each_topic(auto&& visit) {
    std::apply([&](auto&... each) { (visit(each), ...); }, topics);
  }

  // Adds what `reduce` gave. Counts, times and percentiles are the same in any order; lists keep the order given.
  void merge(summary part, const stream::input& file);
  // Call it after the last.
  void finish();

  all_topics topics;
};

// One file's part. Both throw std::runtime_error for a file that cannot be read and has no `fault`.
summary reduce(const stream::input& file, const stream::progress_callback& progress = {});
summary summarize(const std::vector<stream::input>& inputs, const stream::progress_callback& progress = {});

std::vector<std::string> section_names();
std::vector<text::notice> notices_for(const question& asked);
// It refers to the question and its summary.
report::document describe(const question& asked);
// One screen of it, for the tails of a running job's files.
report::document describe_live(const summary& all, std::string heading);

// What `reduce` gives, as bytes for another process of the same version.
std::string encode_summary(summary whole);
// Throws std::runtime_error.
summary decode_summary(std::string_view bytes);

}  // namespace kernlight::topics
