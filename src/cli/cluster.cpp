
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "stream/open.hpp"
#include "subprocess/python_helper.hpp"
#include "topics/summary.hpp"

namespace kernlight::cli {

topics::summary summarize_on_cluster(const std::vector<stream::input>& files, const std::string& scheduler,
                                     const stream::progress_callback& progress) {
  const auto is_remote = [](const stream::input& file) { return !file.holder && file.fault.empty(); };
  std::string paths;
  for (const stream::input& file : files) {
    if (is_remote(file)) paths += std::filesystem::absolute(file.path).string() + '\0';
  }
  topics::summary all;
  subprocess::run_python_helper("_cluster", {scheduler}, paths, [&](std::FILE* answers) {
    for (std::size_t at = 0; at < files.size(); ++at) {
      if (progress) progress(stats::ratio(at, files.size()));
      if (!is_remote(files[at])) {
        all.merge(topics::reduce(files[at]), files[at]);
        continue;
      }
      std::uint32_t size = 0;
      if (std::fread(&size, sizeof size, 1, answers) != 1) return;
      std::string bytes(size, '\0');
      if (std::fread(bytes.data(), 1, size, answers) != size) return;
      if (size > 0) {
        all.merge(topics::decode_summary(bytes), files[at]);
        continue;
      }
      for (const stream::input& process : stream::prepare(files[at], true)) all.merge(topics::reduce(process), process);
    }
  });
  all.finish();
  return all;
}

// What a worker runs. It prints nothing for a trace of several processes, and leaves that to the caller.
action define_reduce(CLI::App& command) {
  const auto file = std::make_shared<std::string>();
  command.add_option("FILE", *file)->required();
  return [file](const auto& /*wrapped*/) {
    const std::vector<stream::input> processes = stream::prepare({*file}, true);
    if (processes.size() == 1)
      write_output("-", {},
                   [&](std::FILE* out) { fmt::print(out, "{}", encode_summary(topics::reduce(processes[0]))); });
    return 0;
  };
}

}  // namespace kernlight::cli
