#pragma once

#include <string>
#include <vector>

#include "text/json.hpp"

namespace kernlight::text {

// Something that the recordings lack. Every output of a command carries the same ones.
struct notice {
  static constexpr std::string_view warning = "warning";  // the kind that makes recordings incomplete

  std::string_view kind;
  std::string file;  // empty if it is about all of them
  std::string text;

  [[nodiscard]] std::string with_file() const { return file.empty() ? text : file + ": " + text; }
};

// The member "notices".
inline void write_notices(json_writer& json, const std::vector<notice>& all) {
  json.array("notices", [&] {
    for (const notice& each : all) {
      json.object([&] {
        json.member("kind", each.kind);
        json.member("file", each.file.empty() ? std::nullopt : std::optional(each.file));
        json.member("text", each.text);
      });
    }
  });
}

}  // namespace kernlight::text
