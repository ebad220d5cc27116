// The three forms of `kernlight report`.
#pragma once

#include <cstdio>

#include "analysis/selection.hpp"
#include "text/json.hpp"

namespace kernlight::cli {

void write_text_report(std::FILE* out, const analysis::summary& summary, analysis::selection choice);
void write_json_report(std::FILE* out, const analysis::summary& summary, const analysis::selection& choice);
void write_csv_report(std::FILE* out, const analysis::summary& summary, const analysis::selection& choice);

// The members "complete", "dropped" and "files", which `info` writes too.
void write_json_files(text::json_writer& json, const analysis::summary& summary);

// Such as "flops=2e+09, tokens=512".
std::string describe_metrics(const analysis::metric_map& metrics);

}  // namespace kernlight::cli
