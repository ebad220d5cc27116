// Tracers that print JSON by hand leave quotes unescaped, values out and words such as `inf` in.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kernlight::json {

// Whether the text begins with one of the keys in quotes, and a colon. They have a space before and after each.
bool begins_with_key(std::string_view text, std::string_view keys);

// The object at the start of the text, as JSON. Of its own members, only "name" may hold quotes, and it ends where one
// of `keys` follows. Nothing if it has another fault, or if more than the end of its list follows.
std::optional<std::string> mend_object(std::string_view text, std::string_view keys);

}  // namespace kernlight::json
