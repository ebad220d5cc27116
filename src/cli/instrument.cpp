#include "ptx/instrument.hpp"

#include "cli/commands.hpp"
#include "cli/mode_option.hpp"
#include "cli/output.hpp"
#include "subprocess/spawn.hpp"
#include "text/say.hpp"

namespace kernlight::cli {

action define_instrument(CLI::App& command) {
  struct arguments {
    std::string input, output, mode = "default";
  };
  const auto given = std::make_shared<arguments>();
  command.add_option("FILE", given->input, "PTX, from any compiler")->required()->type_name("");
  command.add_option("-o,--output", given->output, "The PTX to write, or - for standard output")->required();
  add_compiler_mode(command, given->mode);

  return [given](const auto& /*wrapped*/) {
    const modes::probing mode = mode_for_compiler(given->mode);
    ptx::rewrite made;
    try {
      made = ptx::instrument(subprocess::read_file(given->input), mode, {});
    } catch (const ptx::refusal& error) {
      throw std::runtime_error(fmt::format("{}:{}: {}.", given->input, error.line, error.what()));
    }
    if (std::error_code none; std::filesystem::file_size(given->output, none) > 0 && !none &&
                              subprocess::read_file(given->output).find(".target") == std::string::npos) {
      throw std::runtime_error(fmt::format("{} is not PTX, so it is left alone. Give -o another name.", given->output));
    }
    write_output(given->output, {std::filesystem::path(given->input)},
                 [&](std::FILE* out) { fmt::print(out, "{}", made.text); });
    if (made.kernels.empty()) {
      text::say(
          "warning: no kernel has anything that this mode probes, so the PTX is unchanged. For KERNLIGHT_SCOPE, "
          "compile with -DKERNLIGHT_PROBES; --mode auto needs no scopes.");
    }
    return 0;
  };
}

}  // namespace kernlight::cli
