#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/launching.hpp"
#include "cli/output.hpp"
#include "export/exporters.hpp"
#include "stream/tail.hpp"
#include "subprocess/child.hpp"
#include "subprocess/installation.hpp"

namespace kernlight::cli {

action define_proton(CLI::App& command) {
  command.add_option("COMMAND", "The program and its arguments, after --")->type_name("")->required();
  return [](const std::vector<std::string>& wrapped) -> int {
    if (!exists(subprocess::bootstrap_folder()))
      throw std::runtime_error("this needs the Python package. Use the kernlight command that pip installs.");
    setenv("KERNLIGHT_PROTON", "1", 1);
    put_bootstrap_on_path();
    try {
      subprocess::end_like(subprocess::run_child(wrapped));
    } catch (const subprocess::cannot_execute& error) {
      return refuse_to_run(wrapped[0], error.code);
    }
  };
}

// What `kernlight.proton` runs, for a session or one of its phases.
action define_proton_output(CLI::App& command) {
  struct arguments {
    std::string file, to, output;
    stream::time_range phase;
    bool may_grow = false;
  };
  const auto given = std::make_shared<arguments>();
  command.add_option("FILE", given->file)->required();
  command.add_option("--to", given->to)->required()->check(CLI::IsMember({"tree", "trace"}));
  command.add_option("-o", given->output)->required();
  command.add_option("--from", given->phase.start);
  command.add_option("--until", given->phase.end);
  command.add_flag("--may-grow", given->may_grow);

  return [given](const auto& /*wrapped*/) {
    std::vector<stream::input> files = open_files({given->file});
    files[0].window = given->phase;
    if (given->may_grow) files[0].timed_from = 1;
    if (given->phase.start != 0) stream::skip_to_window(files[0]);
    write_output(given->output, files, [&](std::FILE* out) {
      const topics::summary all = read_summary(files);
      exporters::job work{all, out, all.notices()};
      std::erase_if(work.notices, [](const text::notice& each) { return each.kind == "note"; });
      (given->to == "tree" ? exporters::to_proton_tree : exporters::to_proton_trace)(work);
    });
    return 0;
  };
}

}  // namespace kernlight::cli
