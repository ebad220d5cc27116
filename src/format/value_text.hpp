// Recorded values, for people and as JSON.
#pragma once

#include <functional>

#include "format/value.hpp"
#include "text/json.hpp"

namespace kernlight::format {

void write_json(text::json_writer& json, const value& whole);

// Much as Python would show it. A tensor is `float16[64, 32]`, followed by whatever is unusual about it.
std::string describe(const value& whole);

// "a=1, b=2"
std::string describe_members(const value& map);

// One text for each argument. It also says which earlier argument a tensor shares its storage with.
std::vector<std::string> describe_arguments(const value& arguments);

// In the order in which they were recorded.
void for_each_tensor(const value& whole, const std::function<void(const value&)>& visit);

}  // namespace kernlight::format
