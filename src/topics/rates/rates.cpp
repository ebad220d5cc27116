#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

// Dense flops of one SM's tensor cores in a cycle, from NVIDIA's data sheets. 0 is unknown.
struct model {
  std::string_view name;
  u64 architecture;
  double of_16_bits, of_64_bits;
};
constexpr std::array<model, 11> models = {{{"A30", 80, 2048, 128},
                                           {"A100", 80, 2048, 128},
                                           {"A800", 80, 2048, 128},
                                           {"H100", 90, 4096, 256},
                                           {"H200", 90, 4096, 256},
                                           {"GH200", 90, 4096, 256},
                                           {"H800", 90, 4096, 0},
                                           {"H20", 90, 148e12 / 78 / 1.98e9, 0},
                                           {"B100", 100, 8192, 128},
                                           {"B200", 100, 8192, 128},
                                           {"GB200", 100, 8192, 128}}};

// Models of one architecture differ, so the name decides. 32 bits means TF32.
double flops_in_cycle(const stream::device_facts& device, unsigned bits) {
  std::string words = " " + device.name + " ";
  std::replace(words.begin(), words.end(), '-', ' ');
  for (const model& each : models) {
    if (each.architecture == 10 * device.properties.major + device.properties.minor &&
        words.find(" " + std::string(each.name) + " ") != std::string::npos) {
      return bits == 64 ? each.of_64_bits : each.of_16_bits * 16 / bits;
    }
  }
  return 0;
}

// Null if the work ran on several kinds.
const stream::device_facts* only_device(const summary& from) {
  const stream::device_facts* only = nullptr;
  for (std::size_t file = 0; file < from.files.size(); ++file) {
    for (const auto& [id, device] : from.files[file].devices) {
      if (from.of<devices>().usage(file, id).busy_ns == 0) continue;
      if (only != nullptr && only->name != device.name) return nullptr;
      only = &device;
    }
  }
  return only;
}

std::optional<double> amount(const format::metric_map& amounts, std::string_view name) {
  const auto found = amounts.find(name);
  if (found == amounts.end() || std::holds_alternative<std::string>(found->second)) return std::nullopt;
  return format::as_real(found->second);
}

// The bound is the limit that is nearer.
report::row cells_of(const rate_row& its) {
  const auto &flops = its.share_of_peak_flops, &bytes = its.share_of_peak_bytes;
  report::row out;
  out.add("flops_per_s", report::number(its.flops_per_s)).add("bytes_per_s", report::number(its.bytes_per_s));
  out.add("share_of_peak_flops", report::number(flops)).add("share_of_peak_bytes", report::number(bytes));
  out.add("bound", !flops || !bytes ? value() : *flops >= *bytes ? "compute" : "memory");
  if (its.flops_per_s) out.show("TFLOP/s", *its.flops_per_s / 1e12);
  if (its.bytes_per_s) out.show("GB/s", *its.bytes_per_s / 1e9);
  return out;
}

}  // namespace

double peak_flops(const stream::device_facts& device, unsigned bits) {
  return flops_in_cycle(device, bits) * 1e3 *
         static_cast<double>(device.properties.multiprocessors * device.properties.clock_khz);
}

double peak_bytes(const stream::device_facts& device) {
  return 2e3 * static_cast<double>(device.properties.memory_clock_khz * device.properties.memory_bus_bits) / 8;
}

std::optional<rate_row> rates_of(const summary& from, const format::metric_map& amounts, u64 gpu_ns) {
  if (gpu_ns == 0 || amounts.empty()) return std::nullopt;
  const double seconds = static_cast<double>(gpu_ns) / 1e9;
  const stream::device_facts* known = only_device(from);
  rate_row out;
  bool knows_peaks = true;
  for (const unsigned bits : {0, 8, 16, 32, 64}) {
    const auto flops = amount(amounts, bits == 0 ? "flops" : "flops" + std::to_string(bits));
    if (!flops) continue;
    out.flops_per_s = out.flops_per_s.value_or(0) + *flops / seconds;
    const double peak = known == nullptr ? 0 : peak_flops(*known, bits == 0 ? 16 : bits);
    if (peak > 0) out.share_of_peak_flops = out.share_of_peak_flops.value_or(0) + *flops / seconds / peak;
    knows_peaks = knows_peaks && (peak > 0 || *flops == 0);
  }
  if (!knows_peaks) out.share_of_peak_flops.reset();
  if (const auto bytes = amount(amounts, "bytes")) {
    out.bytes_per_s = *bytes / seconds;
    const double peak = known == nullptr ? 0 : peak_bytes(*known);
    if (peak > 0) out.share_of_peak_bytes = *out.bytes_per_s / peak;
  }
  return out.flops_per_s || out.bytes_per_s ? std::optional(out) : std::nullopt;
}

std::optional<rate_row> rates_of(const summary& from, const kernel_row& kernel) {
  u64 described_ns = 0;
  for (const auto& [hash, sums] : kernel.triton.time_and_count) described_ns += sums.first;
  return rates_of(from, kernel.triton.metrics, described_ns);
}

void add_rates(report::row& out, const std::optional<rate_row>& its) {
  if (its) out.add("rates", cells_of(*its).data);
}

void rates::describe(const question& asked, report::section& into) {
  const summary& all = asked.all;
  std::vector<report::row> rows;
  const auto add = [&](const std::string& label, const std::optional<rate_row>& its) {
    if (its) rows.push_back(cells_of(*its).add("name", label));
  };
  for (const kernel_row* row : all.of<kernels>().select(asked)) add(row->name, rates_of(all, *row));
  for (const std::size_t at : all.of<scopes>().select(asked, asked.kernel.empty() ? asked.most(usual_rows) : 0)) {
    const scope_row& row = all.of<scopes>().rows[at];
    add(all.paths.joined(at), rates_of(all, row.metrics, row.gpu_ns));
  }
  into.add({"", "", "Rates, over GPU time",
            "TFLOP/s|of peak=share_of_peak_flops|GB/s|of peak=share_of_peak_bytes|limit=bound|kernel or scope=name",
            report::rows_of(std::move(rows))});
}

}  // namespace kernlight::topics
