// Matmuls that are slow for their sizes or their precision.
#include <fmt/format.h>

#include "topics/operators/advice.hpp"
#include "topics/rates/rates.hpp"

namespace kernlight::topics {
namespace {

struct timed_matmul {
  const operator_ledger::cell* from;
  product sizes;
  u64 ns, runs;

  [[nodiscard]] double flops() const { return from->work.flops * static_cast<double>(runs); }
};

bool is_odd(u64 size) { return size >= 32 && size % 8 != 0; }

// The rows of a factor or of the result are that long, and no multiple of 16 bytes. 0 if none is.
u64 odd_size_of(const product& sizes) { return is_odd(sizes.n) ? sizes.n : is_odd(sizes.k) ? sizes.k : 0; }

// What a well-formed matmul reaches on the file's GPU.
class matmul_speed {
 public:
  matmul_speed(const std::vector<timed_matmul>& all, const stream::context& in) {
    if (!in.facts.devices.empty()) {
      const stream::device_facts& device = in.facts.devices.begin()->second;
      peak_ = peak_flops(device, 16), flops_ = 0.6 * peak_, bytes_ = 0.8 * peak_bytes(device);
    }
    for (const timed_matmul& each : all) {
      if (peak_ == 0 && each.from->work.bits == 16 && odd_size_of(each.sizes) == 0)
        flops_ = std::max(flops_, each.flops() / static_cast<double>(each.ns) * 1e9);
    }
    if (bytes_ == 0) bytes_ = flops_ / 200;
  }

  // What it would save with that many bits. Where nothing is known of the GPU, half of the time in kernels that are
  // slow by their names.
  [[nodiscard]] u64 excess_ns(const timed_matmul& it, unsigned bits, kernel_trait slow) const {
    constexpr double least_ns = 5'000;
    if (flops_ == 0) return it.from->ns_with(slow) / 2;
    const double seconds = std::max(it.from->work.flops / flops_ * bits / 16, it.sizes.elements() * bits / 8 / bytes_);
    const double expected_ns = (seconds * 1e9 + least_ns) * static_cast<double>(it.runs),
                 ns = static_cast<double>(it.ns);
    return ns > 1.5 * expected_ns ? static_cast<u64>(ns - expected_ns) : 0;
  }

  [[nodiscard]] std::string describe(const timed_matmul& it) const {
    const double rate = it.flops() / static_cast<double>(it.ns) * 1e9;
    return peak_ > 0 ? fmt::format("{:.0f}% of the peak for 16 bits", 100 * rate / peak_)
                     : fmt::format("{:.3g} TFLOP/s", rate / 1e12);
  }

 private:
  double peak_ = 0, flops_ = 0, bytes_ = 0;
};

std::string describe_product(const timed_matmul& it) {
  return fmt::format("{} multiplies [{}, {}] by [{}, {}]", subject_of(*it.from->at, it.from->at->text), it.sizes.m,
                     it.sizes.k, it.sizes.k, it.sizes.n);
}

// A forward matmul and those of its backward pass have the same.
std::string origin_of(const stream::site& at) {
  return fmt::format("{} {}", subject_of(at, ""), at.line != nullptr ? at.line->text : "");
}

advice on_size(const timed_matmul& it, u64 size, const matmul_speed& speed) {
  const u64 unit = size > 1024 ? 64 : 8;
  const bool is_forward = it.from->at->backward == nullptr;
  return {speed.excess_ns(it, 16, kernel_trait::unaligned), is_forward ? it.ns : 0, program_place::of(*it.from->at),
          fmt::format("{}{}. {} is no multiple of 8, and it reaches {}", is_forward ? "" : "The backward pass of ",
                      describe_product(it), size, speed.describe(it)),
          fmt::format("Pad that size from {} to {}", size, (size / unit + 1) * unit)};
}

// In the backward pass, the number of tokens is a factor's inner size without being the length of any row. So there a
// size counts if the forward pass has it, or if the kernel is one for unaligned rows, as where Inductor pads only some.
void advise_on_sizes(const std::vector<timed_matmul>& all, const matmul_speed& speed, advice_list& out) {
  std::set<std::pair<std::string, u64>> odd;
  for (const timed_matmul& each : all) {
    const u64 size = odd_size_of(each.sizes);
    if (each.from->work.bits != 16 || each.from->at->backward != nullptr || size == 0) continue;
    odd.emplace(origin_of(*each.from->at), size);
    out[{operator_rule::unaligned_matmul, std::to_string(size)}] += on_size(each, size, speed);
  }
  for (const timed_matmul& each : all) {
    if (each.from->work.bits != 16 || each.from->at->backward == nullptr) continue;
    const std::array sizes = {each.sizes.n, each.sizes.k, each.sizes.m};
    const bool is_shown =
        each.from->ns_with(kernel_trait::unaligned) > each.ns / 2 && std::ranges::count_if(sizes, is_odd) == 1;
    const auto* size = std::ranges::find_if(
        sizes, [&](u64 it) { return is_odd(it) && (is_shown || odd.contains({origin_of(*each.from->at), it})); });
    if (size != sizes.end())
      out[{operator_rule::unaligned_matmul, std::to_string(*size)}] += on_size(each, *size, speed);
  }
}

void advise_on_precision(const std::vector<timed_matmul>& all, const matmul_speed& speed, advice_list& out) {
  double narrow = 0, wide = 0;
  for (const timed_matmul& each : all) (each.from->work.bits == 32 ? wide : narrow) += each.flops();
  const bool is_left_over = narrow > wide / 4;
  for (const timed_matmul& each : all) {
    const stream::site& at = *each.from->at;
    if (each.from->work.bits != 32 || each.from->ns_with(kernel_trait::without_tensor_cores) < each.ns / 2) continue;
    out[{operator_rule::fp32_matmul, is_left_over ? origin_of(at) : ""}] +=
        {speed.excess_ns(each, is_left_over ? 16 : 32, kernel_trait::without_tensor_cores),
         at.backward == nullptr ? each.ns : 0, program_place::of(at),
         fmt::format("{}{} in float32, without the tensor cores, and reaches {}",
                     is_left_over ? "" : "The matmuls are in float32. ", describe_product(each), speed.describe(each)),
         is_left_over
             ? "Give it 16 bits, as the other matmuls have. If it needs more, call "
               "torch.set_float32_matmul_precision(\"high\")"
             : "Call torch.set_float32_matmul_precision(\"high\"), or use torch.autocast. Both round more coarsely"};
  }
}

}  // namespace

void advise_on_matmuls(const std::vector<operator_ledger::cell>& cells, const stream::context& in, advice_list& out) {
  std::vector<timed_matmul> all;
  for (const operator_ledger::cell& each : cells) {
    const operator_usage& usage = each.usage[operator_ledger::advised];
    if (each.work.matmul && usage.gpu_ns > 0 && usage.runs > 0 && !each.at->is_in_attention)
      all.push_back({&each, *each.work.matmul, usage.gpu_ns, usage.runs});
  }
  const matmul_speed speed(all, in);
  advise_on_sizes(all, speed, out);
  const auto lacks_tf32 = [](const auto& each) { return each.second.properties.major - 1 < 7; };  // 0 is unknown
  if (std::ranges::none_of(in.facts.devices, lacks_tf32)) advise_on_precision(all, speed, out);
}

}  // namespace kernlight::topics
