#include "targets.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <fstream>

#include "diff/comparison.hpp"
#include "export/tables.hpp"
#include "format/framing.hpp"
#include "json/text_stream.hpp"
#include "ptx/instrument.hpp"
#include "report/renderers.hpp"
#include "repro/repro.hpp"
#include "stream/open.hpp"
#include "topics/summary.hpp"
#include "viewer/drawings.hpp"

namespace kernlight::test {
namespace {

const std::filesystem::path data = TEST_DATA;

std::string in_memory(std::string_view bytes) {
  static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("input", 0));
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string text_of(const std::filesystem::path& path) {
  json::text_stream text(path);
  while (text.read_more()) {
  }
  return std::string(text.window());
}

void look_inside(const topics::summary& all, std::FILE* out) {
  topics::decode_summary(topics::encode_summary(topics::reduce(all.inputs[0])));
  report::write_text(out, describe(diff::compare(all, all, ""), SIZE_MAX, false));
  const auto& kernels = all.of<topics::kernels>().rows;
  for (const std::string& kernel : {std::string(), kernels.empty() ? "" : kernels[0].name}) {
    const topics::question asked{.all = all, .kernel = kernel, .is_brief = true};
    const report::document whole = describe(asked);
    for (const char* form : {"text", "json", "csv"}) report::write(out, whole, form);
  }
  if (!kernels.empty()) repro::make_reproducer(all, kernels[0].name, std::nullopt);
}

// One of the things that commands do. The choice comes from the input, so that a fault can be repeated.
bool read_like_a_command(std::string_view bytes) try {
  static std::FILE* const out = std::fopen("/dev/null", "w");
  setenv("KERNLIGHT_NVDISASM", "/bin/true", 1);
  std::vector<std::string> files = {in_memory(bytes)};
  // With another rank's file, for the matching of collectives.
  if (format::hash(bytes) % 8 == 7) files.push_back(data / "collectives/2/ddp_data/job.rank0.klt");
  const topics::summary all = topics::summarize(stream::open_inputs(files));
  exporters::job given{all, out, all.notices()};
  switch (format::hash(bytes) % 8) {
    case 0: exporters::to_chrome(given); break;
    case 1: exporters::to_perfetto(given); break;
    case 2: exporters::to_hatchet(given); break;
    case 3: exporters::to_tritonparse(given); break;
    case 4: exporters::to_tables(given); break;
    case 5: viewer::write_page(out, all, {}); break;
    default: look_inside(all, out);
  }
  return true;
} catch (const format::malformed&) {
  throw;
} catch (const std::runtime_error&) {
  return false;
}

// Anything but a whole file is taken for the tables of one chunk, which gets a right checksum.
bool read_recording(std::string_view input) {
  if (input.starts_with('\x89')) return read_like_a_command(input);
  std::string stored(ZSTD_compressBound(input.size()), '\0');
  stored.resize(ZSTD_compress(stored.data(), stored.size(), input.data(), input.size(), -5));
  const format::file_header first;
  format::chunk_header header{.stored_bytes = static_cast<std::uint32_t>(stored.size()),
                              .stored_checksum = format::hash(stored),
                              .raw_bytes = static_cast<std::uint32_t>(input.size())};
  header.header_checksum = header.expected_header_checksum();
  return read_like_a_command(std::string(reinterpret_cast<const char*>(&first), sizeof first) +
                             std::string(reinterpret_cast<const char*>(&header), sizeof header) + stored);
}

std::vector<std::string> recordings() {
  std::vector<std::string> all = {text_of(data / "format-1.klt")};
  for (const char* name :
       {"format-1", "stalls-cuda", "findings/dominant_wait", "findings/dominant_stall", "findings/recompilation",
        "findings/repeated_autotuning-fixed", "memory/retries", "memory/leak", "memory/large_logits",
        "flaws/three_passes", "flaws/divergence", "collectives/2/ddp_data/job.rank1", "collectives/2/skip/job.rank0"}) {
    const std::string file = text_of(data / (std::string(name) + ".klt"));
    std::string& tables = all.emplace_back();
    format::chunk_header header;
    for (std::size_t at = sizeof(format::file_header); at < file.size(); at += sizeof header + header.stored_bytes) {
      std::memcpy(&header, &file[at], sizeof header);
      tables.resize(tables.size() + header.raw_bytes);
      ZSTD_decompress(&tables[tables.size() - header.raw_bytes], header.raw_bytes, &file[at + sizeof header],
                      header.stored_bytes);
    }
  }
  return all;
}

std::vector<std::string> chrome_traces() {
  const std::string whole = text_of(data / "torch_profiler_gpt2.json.gz");
  const std::size_t work = whole.rfind('{', whole.find("\"kernel\""));
  return {
      whole.substr(0, whole.find('{', 1500)) + whole.substr(work, 5000),
      R"([{"ph":"B","name":"a\u00fc","ts":1e1,"pid":1,"tid":1},{"ph":"b","id":1,"ts":-2},{"ph":"e","id":1,"ts":3},
              {"ph":"X","cat":"kernel","name":"nccl","ts":5,"dur":2,"args":{"Collective name":"send","Dst Rank":2,"Seq":3,
               "Process Group Ranks":"[0, 2]","In msg nelems":4,"dtype":"Float","correlation":1}},
              {"ph":"X","cat":"gpu_memcpy","name":"Pinned -> Device","ts":11,"dur":2,"args":{"call_stack":["ROOT","a","k"]}},
              {"ph":"i","name":"[memory]","ts":12,"args":{"Device Type":1,"Bytes":9,"Total Allocated":19,"Addr":8}},
              {"ph":"i","name":"[OutOfMemory]","ts":13,"args":{"Device Type":1,"Bytes":99,"Total Allocated":19}},
              {"ph":"E","ts":20.5,"pid":1,"tid":1}])",
      R"({"traceEvents":[{"ph":"X","cat":"cpu_op","name":"a "b"","pid":1,"tid":1,"ts":1,"dur":9,"args":{"x":inf,"y":}},
              {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":2,"dur":1,"args":{"correlation":1}},
              {"ph":"X","cat" "kernel"},{"ph":"X","cat":"kernel","name":"k","pid":0,"ts":4,"dur":1,"args":{"correlation":1}},
              {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":2,"tid":2,"ts":3,"dur":1,"args":{"correlation":1}},
              {"ph":"X","cat":"kernel","name":"k","pid":0,"ts":4e12,"dur":1,"args":{"correlation":1}}],"traceName":"a"b"})",
      text_of(data / "foreign/jax.trace.json.gz").substr(0, 12000)};
}

std::vector<std::string> nsys_exports() {
  return {text_of(data / "foreign/nsys_graph.sqlite.gz"), text_of(data / "foreign/nsys_nodes.sqlite.gz")};
}

std::vector<std::string> hatchet_trees() {
  const std::string whole = text_of(data / "proton_gpt2.hatchet");
  return {whole, whole.substr(0, 3000)};
}

std::vector<std::string> tritonparse_logs() {
  const std::string whole = text_of(data / "tritonparse_raw.ndjson.gz");
  return {whole.substr(0, whole.find('\n', whole.find('\n') + 1)), whole.substr(whole.rfind('\n', whole.size() - 2))};
}

bool read_mode(std::string_view input) try {
  const modes::mode parsed = modes::parse(input);
  if (modes::parse(to_string(parsed)) != parsed) throw std::logic_error("a mode does not survive printing");
  warnings_of(parsed);
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

std::vector<std::string> mode_texts() {
  return {
      "pcsampling:interval=65536:serialized=true", "auto:kernels=a,b:ctas=1-2:every=3:memory_cap=1048576:keep=all",
      "default:buffer_strategy=flush:buffer_size=4096:optimizations=time_shift,sched_stores,clock32",
      "mma:granularity=warp_2:sampling_strategy=selective:sampling_options=0,2:buffer_type=global:placement=snapped",
      "counters:interval=2.5us"};
}

bool instrument_ptx(std::string_view input) try {
  const auto mode = std::get<modes::probing>(modes::parse(mode_texts()[1 + input.size() % 3]));
  modes::probing any_kernel = mode.for_compiler();
  ptx::instrument(input, any_kernel, {.triton_shared_bytes = input.size() % 2 == 0 ? std::optional(0U) : std::nullopt});
  return true;
} catch (const ptx::refusal&) {
  return false;
}

std::vector<std::string> ptx_texts() {
  std::vector<std::string> all;
  const topics::summary summary = topics::summarize({data / "stalls.klt"});
  for (const topics::compilation_row& row : summary.of<topics::compilations>().rows) {
    const std::string ptx = summary.artifacts.load(row.hash, "ptx").value_or("");
    if (row.name != "attention") all.push_back(ptx.substr(0, ptx.find("\t.section")));
  }
  all.emplace_back(R"(.version 8.0
.target sm_90
.address_size 64
.func f() { // kernlight enter 0 in~20f
  bar.sync 0; // kernlight exit 0 in~20f
  ret; }
.visible .entry k() .maxntid 64, 1, 1 { .reg .pred p;
again: // kernlight enter 1 a
  { @p bra over; call.uni f, (); over: }
  // kernlight exit 0 a
  @p exit; wgmma.wait_group.sync.aligned 0; @!p bra again; ret; })");
  return all;
}

}  // namespace

const std::array<target, 7> targets = {{{"recording", read_recording, recordings},
                                        {"chrome", read_like_a_command, chrome_traces},
                                        {"nsys", read_like_a_command, nsys_exports},
                                        {"hatchet", read_like_a_command, hatchet_trees},
                                        {"tritonparse", read_like_a_command, tritonparse_logs},
                                        {"ptx", instrument_ptx, ptx_texts},
                                        {"mode", read_mode, mode_texts}}};

}  // namespace kernlight::test
