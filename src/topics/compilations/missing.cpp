#include "topics/summary.hpp"

namespace kernlight::topics {

std::vector<std::string> missing::list(const question& asked) {
  const summary& from = asked.all;
  const std::string& kernel = asked.kernel;
  std::map<std::pair<std::string, std::string>, std::set<std::string>> kernels_of;  // by what is missing, and why
  const auto add = [&](const std::string& what, const std::string& why, const auto& row) {
    kernels_of[{what, why}].insert(row.name);
  };
  std::set<std::string> compiled;
  for (const compilation_row& row : from.of<compilations>().rows) {
    if (row.encoded_facts.empty() || (!kernel.empty() && row.name != kernel)) continue;
    compiled.insert(row.name);
    if (row.origin() == "worker") {
      add("The compile times", "Inductor compiled in a worker process. Set TORCHINDUCTOR_COMPILE_THREADS=1", row);
    } else if (row.origin() == "earlier") {
      add("The compile times", "that was before the session began. Start it earlier, or use `kernlight run`", row);
    }
    for (const stream::artifact_row& file : from.artifacts.of(row.hash)) {
      if (!file.missing.empty()) add("The " + file.role, file.missing, row);
    }
    if (from.artifacts.of(row.hash).empty() && from.any_file_has(format::process::without_source)) {
      add("The source", "it was left out. Record without --no-source or source=False", row);
    }
  }
  for (const kernel_row& row : from.of<kernels>().rows) {
    if (!kernel.empty() && row.name != kernel) continue;
    if (row.triton.launches > 0 && from.any_file_has(format::process::without_arguments)) {
      add("The arguments", "they were left out. Record without --no-arguments or arguments=False", row);
    } else if (!from.any_file_has(format::process::knows_triton) ||
               !(compiled.contains(row.name) || row.name.starts_with("triton_"))) {
      continue;
    }
    if (row.triton.replays_without_call > 0) {
      add("The arguments in graph replays",
          "the graph was captured before the session began. Start it earlier, or use `kernlight run`", row);
    }
    if (row.count() > row.triton.launches + row.triton.replays_without_call) {
      add("The arguments of some launches",
          "they went through a launcher that kernlight does not know. For Inductor's C++ wrapper, set "
          "TORCHINDUCTOR_CPP_WRAPPER=0; for a newer PyTorch, upgrade kernlight. AOTInductor gives none",
          row);
    }
  }
  std::vector<std::string> sentences;
  for (const auto& [text, names] : kernels_of) {
    const std::string others = names.size() == 1 ? "" : fmt::format(" and {} more", names.size() - 1);
    sentences.push_back(fmt::format("{} of {}{}: {}.", text.first, *names.begin(), others, text.second));
  }
  return sentences;
}

void missing::describe(const question& asked, report::section& into) {
  const std::vector<std::string> sentences = list(asked);
  into.add(name, format::list_of(sentences));
  if (!sentences.empty()) into.say(""), into.say("Not recorded");
  for (const std::string& each : sentences) into.say("  " + each);
}

}  // namespace kernlight::topics
