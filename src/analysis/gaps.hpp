#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/reader.hpp"

namespace kernlight::analysis {

// Gathers what a file itself says is missing from it. Every command that reads a file shows the result.
class gaps {
 public:
  void operator()(const format::loss& loss);
  void operator()(const format::note& note);

  // Call it after reading.
  [[nodiscard]] std::vector<std::string> warnings(const format::reader& file) const;
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }
  [[nodiscard]] format::u64 dropped() const { return dropped_; }

 private:
  std::map<std::string, format::u64> losses_;
  std::vector<std::string> gaps_, notes_;
  format::u64 dropped_ = 0;
};

}  // namespace kernlight::analysis
