// One kernel's time by what it was launched with. It reads the files again.
#pragma once

#include "topics/question.hpp"
#include "topics/signatures/signature_table.hpp"

namespace kernlight::topics {

struct signatures {
  static constexpr auto name = "signatures";

  static void describe(const question& asked, report::section& into);
  static report::block rows_of(const std::shared_ptr<const signature_table>& table, const question& asked);
};

}  // namespace kernlight::topics
