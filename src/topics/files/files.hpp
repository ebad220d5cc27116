// The files themselves: whose they are, what they hold and what they lack.
#pragma once

#include "topics/question.hpp"

namespace kernlight::topics {

struct files {
  static constexpr auto name = "files";
  static constexpr bool has_notices = true;

  static void describe(const question& asked, report::section& into);
  // With all that is known of each, for `kernlight info`.
  static report::document describe_fully(const summary& all);
};

// The launches with no recorded completion, which the stream finds.
struct unfinished {
  static constexpr auto name = "unfinished";
  static constexpr bool has_notices = true;

  static void describe(const question& asked, report::section& into);
};

}  // namespace kernlight::topics
