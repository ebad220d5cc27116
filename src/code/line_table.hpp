// DWARF's line tables, as ptxas writes them. libdw reads neither NVIDIA's second table nor a cubin's relocations.
#pragma once

#include "code/cubin.hpp"
#include "code/origin.hpp"

namespace kernlight::code {

// To source lines, and to the lines of the PTX that the cubin was made from.
inline constexpr std::string_view source_table = ".debug_line", ptx_table = ".nv_debug_line_sass";

// An origin holds from its offset up to the next one.
using line_table = std::map<std::uint64_t, origin>;

// Empty if the cubin has no such table for the function. Throws `bad_cubin`, also for an unknown version.
line_table read_line_table(const cubin& binary, std::string_view section, std::string_view function);

const origin& origin_at(const line_table& table, std::uint64_t offset);

}  // namespace kernlight::code
