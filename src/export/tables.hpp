// The tables of `kernlight.load`, of Parquet and of `query`, as batches.hpp lays them out.
#pragma once

#include <set>

#include "export/exporters.hpp"

namespace kernlight::exporters {

// What a query names. A table that is not wanted has its columns, and no rows.
struct table_choice {
  std::optional<std::set<std::string, std::less<>>> tables, columns;  // all, unless they are given

  [[nodiscard]] bool has_table(std::string_view name) const { return !tables || tables->contains(name); }
  [[nodiscard]] bool has_column(std::string_view name) const { return !columns || columns->contains(name); }
};

void to_tables(job& given, const table_choice& chosen = {});

// The same for one file, whose clock needs no aligning, in less time. Returns its notices, without those of Triton's.
std::vector<text::notice> file_to_tables(const stream::input& file, const table_choice& chosen, std::FILE* out);

}  // namespace kernlight::exporters
