// nvcc finds its parts through the nvcc.profile beside the name that it was started by. So it is started through a link
// in a temporary folder, whose profile names this program as `cicc`, the part that writes PTX.
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "cli/mode_option.hpp"
#include "cli/output.hpp"
#include "ptx/fitting.hpp"
#include "subprocess/child.hpp"
#include "subprocess/installation.hpp"
#include "subprocess/spawn.hpp"
#include "text/environment.hpp"
#include "text/scan.hpp"

namespace kernlight::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char *toolkit_variable = "KERNLIGHT_COMPILE_TOOLKIT", *mode_variable = "KERNLIGHT_COMPILE_MODE";
constexpr const char* ptxas_variable = "KERNLIGHT_COMPILE_PTXAS";

// Its folder. The nvcc on PATH may be a script that starts the real one.
fs::path find_toolkit(const std::string& nvcc) {
  const auto done = subprocess::run_quietly({nvcc, "--dryrun", "-x", "cu", "-E", "/dev/null"});
  if (!done) throw std::runtime_error(fmt::format("cannot run {}. Install the CUDA toolkit, or check PATH.", nvcc));
  const fs::path folder = text::trimmed(text::before(text::after(done->errors, "#$ _HERE_="), "\n"));
  if (folder.empty() || !fs::exists(folder / "nvcc.profile")) {
    throw wrong_usage(
        fmt::format("{} is not nvcc. Write `kernlight compile -- nvcc ARGS...`; in a build system, make "
                    "that the compiler's launcher.",
                    nvcc));
  }
  return fs::absolute(folder);
}

// Those of nvcc's options for ptxas that decide how many registers a kernel gets.
std::string options_for_ptxas(std::vector<std::string> command) {
  command.insert(command.begin() + 1, "--dryrun");
  const std::string plan = subprocess::run_quietly(command).value_or(subprocess::finished()).errors;
  std::istringstream words{std::string(text::before(text::after(plan, "#$ ptxas "), "\n"))};
  std::string kept, word;
  while (words >> word) {
    const std::string_view name =
        text::before(std::string_view(word).substr(std::min(word.size(), word.find_first_not_of('-'))), "=");
    const bool has_value = name == "maxrregcount" || name == "opt-level" || name == "O" || name == "maxntid" ||
                           name == "minnctapersm" || name == "register-usage-level" || name == "regUsageLevel";
    const bool is_switch = name == "g" || name == "device-debug" || name == "dont-merge-basicblocks" ||
                           name == "return-at-end" || (name.size() == 2 && name[0] == 'O');
    if (word[0] != '-' || (!has_value && !is_switch)) continue;
    kept += word + " ";
    if (has_value && word.find('=') == std::string::npos && words >> word) kept += word + " ";
  }
  return kept;
}

class shadow_toolkit {
 public:
  explicit shadow_toolkit(const fs::path& real) {
    std::string name = fs::temp_directory_path() / "kernlight-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::runtime_error(
          fmt::format("cannot make {}: {}. Set TMPDIR to a writable folder.", name, std::strerror(errno)));
    }
    folder_ = name;
    for (const auto& entry : fs::directory_iterator(real)) {
      if (entry.path().filename() != "nvcc.profile")
        fs::create_symlink(entry.path(), folder_ / entry.path().filename());
    }
    fs::create_directory(folder_ / "shim");
    fs::create_symlink(fs::canonical("/proc/self/exe"), folder_ / "shim/cicc");
    std::string profile = subprocess::read_file(real / "nvcc.profile");
    constexpr std::string_view here = "$(_HERE_)";
    for (std::size_t at = profile.find(here); at != std::string::npos; at = profile.find(here, at)) {
      profile.replace(at, here.size(), real.string());
    }
    std::ofstream(folder_ / "nvcc.profile")
        << fmt::format("{0}\nKERNLIGHT_COMPILE_CICC = $(CICC_PATH)\nCICC_PATH = {1}\nPATH += {1}:\n", profile,
                       (folder_ / "shim").string());
  }
  ~shadow_toolkit() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }
  shadow_toolkit(const shadow_toolkit&) = delete;
  shadow_toolkit& operator=(const shadow_toolkit&) = delete;

  [[nodiscard]] std::string nvcc() const { return folder_ / "nvcc"; }

 private:
  fs::path folder_;
};

int compile(const modes::probing& mode, std::vector<std::string> command) {
  const fs::path toolkit = find_toolkit(command[0]);
  if (std::any_of(command.begin(), command.end(),
                  [](const auto& word) { return word == "-dlto" || word.find("lto_") != std::string::npos; })) {
    text::say("warning: code for link-time optimization is not PTX, and gets no probes. Build without -dlto.");
  }
  const std::string for_ptxas = options_for_ptxas(command);
  int status = 0;
  {
    const shadow_toolkit shadow(toolkit);
    command[0] = shadow.nvcc();
    command.insert(command.begin() + 1,
                   {"-DKERNLIGHT_PROBES", "-I" + subprocess::beside_program("../include").string()});
    const auto has = [&](const char* word) { return std::count(command.begin(), command.end(), word) > 0; };
    if (!has("-G") && !has("--device-debug")) command.insert(command.begin() + 1, "-lineinfo");
    status = subprocess::run_child(command, {[&] {
                                     setenv(toolkit_variable, toolkit.c_str(), 1);
                                     setenv(ptxas_variable, for_ptxas.c_str(), 1);
                                     setenv(mode_variable, to_string(mode).c_str(), 1);
                                   }});
  }
  subprocess::end_like(status);
}

std::string assemble(std::string_view text, bool is_linked_later) {
  const std::string_view target = text::after(text, "\n.target ");
  const subprocess::memory_file in(text), out;
  std::vector<std::string> words = {text::variable(toolkit_variable) + "/ptxas",
                                    "-o",
                                    out.path(),
                                    in.path(),
                                    "-arch",
                                    std::string(target.substr(0, target.find_first_of(", \n")))};
  std::istringstream options(text::variable(ptxas_variable));
  for (std::string word; options >> word;) words.push_back(word);
  if (is_linked_later) words.emplace_back("--compile-only");
  subprocess::finished done = subprocess::run_quietly(words).value_or(subprocess::finished());
  if (!done.succeeded && !is_linked_later) {
    words.emplace_back("--compile-only");  // it may call into other files
    done = subprocess::run_quietly(words).value_or(subprocess::finished());
  }
  if (!done.succeeded) throw ptx::refusal(0, fmt::format("ptxas refuses it ({})", text::before(done.errors, "\n")));
  return subprocess::read_file(out.path());
}

void add_probes(const std::string& path, const std::string& source, bool is_linked_later) {
  const ptx::fitted made = ptx::instrument_to_fit(
      subprocess::read_file(path), std::get<modes::probing>(modes::parse(text::variable(mode_variable))),
      {[&](std::string_view text) { return assemble(text, is_linked_later); }, is_linked_later});
  for (const std::string& each : made.warnings) text::say(fmt::format("warning: {}: {}", source, each));
  if (!made.text.empty()) write_output(path, {}, [&](std::FILE* out) { fmt::print(out, "{}", made.text); });
}

}  // namespace

std::optional<int> run_as_cicc(std::vector<std::string> words) {
  if (words.empty() || fs::path(words[0]).filename() != "cicc" || text::variable(toolkit_variable).empty())
    return std::nullopt;
  words[0] = text::variable("KERNLIGHT_COMPILE_CICC") + "/cicc";
  try {
    if (const int status = subprocess::run_child(words); status != 0) subprocess::end_like(status);
  } catch (const subprocess::cannot_execute& error) {
    throw std::runtime_error(
        fmt::format("cannot run {}: {}. Use CUDA 12.4 or later.", words[0], std::strerror(error.code)));
  }
  const auto value_of = [&](const char* flag) {
    const auto found = std::find(words.begin(), words.end() - 1, flag);
    return found == words.end() - 1 ? std::string() : found[1];
  };
  const std::string output = value_of("-o");
  if (!fs::is_regular_file(output) || subprocess::read_file(output).find("\n.target ") == std::string::npos) return 0;
  try {
    add_probes(output, value_of("--orig_src_file_name"), std::count(words.begin(), words.end(), "--device-c") > 0);
  } catch (const ptx::unmatched_scope& error) {
    throw std::runtime_error(fmt::format("{}.", error.what()));
  }
  return 0;
}

action define_compile(CLI::App& command) {
  const auto mode = std::make_shared<std::string>("default");
  add_compiler_mode(command, *mode);
  command.add_option("COMMAND", "nvcc and its arguments, after --")->type_name("")->required();
  return [mode](const std::vector<std::string>& wrapped) { return compile(mode_for_compiler(*mode), wrapped); };
}

}  // namespace kernlight::cli
