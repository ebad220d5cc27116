// Names come from the profiled program or from a file, and may hold any bytes. All output passes through here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kernlight::text {

// One line, with control characters, direction overrides and invalid UTF-8 spelled out.
std::string for_terminal(std::string_view text);

// As `for_terminal`, cut in the middle to at most `width` characters.
std::string for_terminal(std::string_view text, std::size_t width);

// A quoted JSON string. A byte that is not UTF-8 becomes the four characters \xNN.
void append_json(std::string& out, std::string_view text);

// One field, which no spreadsheet takes for a formula.
std::string for_csv(std::string_view text);

// The words of a command, quoted where a shell needs it.
std::string for_shell(const std::vector<std::string>& words);

// The number of characters in valid UTF-8.
std::size_t length(std::string_view text);

}  // namespace kernlight::text
