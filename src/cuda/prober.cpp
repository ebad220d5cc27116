#include "cuda/prober.hpp"

#include <fmt/format.h>

#include "code/cubin.hpp"
#include "cuda/functions.hpp"
#include "format/value_codec.hpp"
#include "record/losses.hpp"
#include "text/say.hpp"

namespace kernlight::cuda {
namespace {

namespace wire = ptx::wire;

constexpr std::chrono::milliseconds poll_interval{10};

// On a stream of its own, so that it waits for none of the program's work.
std::string read_text(CUdeviceptr address, std::size_t bytes, CUcontext context, own_streams& streams) {
  const work_api& api = driver_work();
  CUstream stream = nullptr;
  check(api.create_stream(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  const std::unique_ptr<CUstream_st, decltype(api.destroy_stream)> owner(stream, api.destroy_stream);
  streams.add(context, stream);
  std::string text(bytes, '\0');
  check(api.copy_out(text.data(), address, bytes, stream), "cuMemcpyDtoHAsync");
  check(api.wait_for_stream(stream), "cuStreamSynchronize");
  return text;
}

}  // namespace

prober::prober(record::recorder& recorder, own_streams& streams)
    : instrument(recorder), streams_(streams), thread_("kernlight-probe", poll_interval, [this] {
        for (const auto& each : pools()) {
          if (drain(*each, false)) thread_.wake();
        }
      }) {}

void prober::follow(const modes::selection& open, circumstances now) noexcept {
  const std::optional<modes::probing>& mode = open.probes;
  sync::guard lock(arming_);
  const bool had_mode = mode_.has_value();
  if (mode_ != mode) armed_.clear();
  mode_ = mode;
  keeps_few_ = mode ? mode->keeps_few : std::nullopt;
  lock.unlock();
  if (had_mode && !mode) close(now.gpu_is_quiet);
  wanted_ = mode || saw_probes_;
}

void prober::module_seen(std::uint32_t /*id*/, std::string_view cubin, bool is_loading) noexcept try {
  if (is_loading && code::cubin(cubin).section(".strtab").find(wire::symbol_prefix) != std::string_view::npos)
    saw_probes_ = wanted_ = true;
} catch (const std::exception&) {
  return;  // what is not a cubin has no probes
}

void prober::before_kernel(CUfunction function, const char* name, CUstream stream) noexcept try {
  const bool is_recording = record::current_audience != 0;
  const work_api& api = driver_work();
  CUcontext context = nullptr;
  if (name == nullptr || api.current_context(&context) != CUDA_SUCCESS || context == nullptr) return;
  const sync::guard lock(arming_);
  if (const unsigned version = modules_version_; std::exchange(armed_version_, version) != version) armed_.clear();
  if (!is_recording && !armed_.contains({context, function})) return;
  const auto [entry, is_new] = armed_.try_emplace({context, function});
  armed_kernel& kernel = entry->second;
  if (is_new) kernel = arm(function, name, context);
  if (kernel.enabled == 0) return;

  // In the launch's own stream, so that earlier launches keep their setting, and a graph keeps that of its capture.
  const bool enables = is_recording && (!mode_ || mode_->selects(name)) && kernel.launches++ % kernel.every == 0;
  if (enables == kernel.is_enabled && kernel.every == 1) return;
  const own_calls ours(context);
  check(api.write_value(stream, kernel.enabled, enables ? 1 : 0, 0), "cuStreamWriteValue32");
  kernel.is_enabled = enables;
} catch (const std::exception& error) {
  tell(fmt::format("cannot wake a kernel's probes: {} The kernel runs without them.", error.what()));
}

prober::armed_kernel prober::arm(CUfunction given, const char* name, CUcontext context) {
  const work_api& api = driver_work();
  const own_calls ours(context);
  CUmodule module = nullptr;
  CUfunction function = loaded_function(given, module);
  const auto find = [&](std::string_view prefix, CUdeviceptr& address, std::size_t& bytes) {
    return api.module_global(&address, &bytes, module, fmt::format("{}{}", prefix, name).c_str()) == CUDA_SUCCESS;
  };
  CUdeviceptr control = 0, sites = 0;
  std::size_t bytes = 0;
  if (function == nullptr) return {};
  if (!find(wire::control_prefix, control, bytes) || !find(wire::table_prefix, sites, bytes)) {
    if (CUdeviceptr reason = 0; (!mode_ || mode_->selects(name)) && find(wire::reason_prefix, reason, bytes)) {
      tell(fmt::format("{} runs without probes: {}.", name, read_text(reason, bytes, context, streams_)));
    }
    return {};
  }

  const probe_pool& pool = open_pool(context).pool;
  std::string encoded(bytes, '\0');
  pool.read(encoded.data(), sites, bytes);
  format::value described = format::decode(encoded);
  described.set("probed",
                format::value::map{{"registers", attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS)},
                                   {"local_bytes", attribute_of(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)}});
  const auto table = std::make_shared<const probe_table>(described);
  {
    const sync::guard lock(table_mutex_);
    tables_.try_emplace(table->id, table);
  }
  const modes::probing mode = mode_.value_or(table->mode);
  // The plain default is how a user asks only for a range of CTAs, or for probes that were loaded earlier.
  if (mode.for_compiler() != table->mode && mode.for_compiler() != modes::probing()) {
    tell(
        fmt::format(
            "a kernel was compiled with the mode {}, and keeps it. To change that, give --mode to `kernlight compile`.",
            to_string(table->mode)),
        0);
  }
  const auto [first, last] = mode.ctas.value_or(std::pair<u64, u64>(0, UINT32_MAX));
  const wire::control awake{pool.address(), static_cast<wire::u32>(std::min<u64>(first, UINT32_MAX)),
                            static_cast<wire::u32>(std::min<u64>(last, UINT32_MAX)), 1, 0};
  pool.write(control, &awake, sizeof awake);
  // Triton's other launches get the kernel without probes.
  return {control + offsetof(wire::control, enabled), table->is_tritons ? 1 : mode.every};
}

prober::shared_pool& prober::open_pool(CUcontext context) {
  const auto all = pools();
  const auto known =
      std::find_if(all.begin(), all.end(), [&](const auto& each) { return each->pool.context() == context; });
  const auto found = known != all.end() ? *known : std::make_shared<shared_pool>(context, streams_);
  if (known == all.end()) {
    const sync::guard lock(table_mutex_);
    pools_.push_back(found);
  }
  if (!found->pool.is_open()) {
    const sync::guard lock(found->draining);
    found->pool.open(mode_.value_or(modes::probing()).memory_cap);
    thread_.start();
  }
  return *found;
}

std::vector<std::shared_ptr<prober::shared_pool>> prober::pools() {
  const sync::guard lock(table_mutex_);
  return pools_;
}

std::vector<CUcontext> prober::contexts() {
  std::vector<CUcontext> all;
  for (const auto& each : pools()) all.push_back(each->pool.context());
  return all;
}

// Each batch is written before the next is read. If the disk is slow, the pool fills and the GPU counts what it drops.
bool prober::drain(shared_pool& each, bool gpu_is_quiet) noexcept try {
  const sync::guard lock(each.draining);
  if (!each.pool.is_open()) return false;
  const own_calls ours(each.pool.context());
  auto batch = std::make_shared<track_batch>();
  std::shared_ptr<const probe_table> table;
  launch_thinner* thinner = nullptr;
  const probe_pool::reader reader{
      [&](const wire::header& header, std::string_view payload) {
        if (!table || table->id != header.table) {
          const sync::guard tables_lock(table_mutex_);
          const auto found = tables_.find(header.table);
          table = found == tables_.end() ? nullptr : found->second;
          const bool thins = table && keeps_few_.load().value_or(table->mode.probes == modes::probe_set::waits);
          thinner = thins ? &each.thinners[table->id] : nullptr;
        }
        table ? batch->add(table, each.pool.device(), header, payload, thinner)
              : record::count_loss(record::loss::probe_unfinished);
      },
      [&] {
        if (batch->empty()) return;
        recorder_.post(
            [full = std::exchange(batch, std::make_shared<track_batch>())](record::collector& to) { full->write(to); });
        recorder_.collect();
      },
      [&](const format::gpu_clock& clock) { recorder_.post([clock](record::collector& to) { to.add(clock); }); }};
  return each.pool.drain(gpu_is_quiet, reader);
} catch (const std::exception& error) {
  tell(fmt::format("cannot collect from probes: {}", error.what()));
  return false;
}

void prober::settle(bool gpu_is_quiet) noexcept {
  for (const auto& each : pools()) drain(*each, gpu_is_quiet);
}

void prober::close(bool gpu_is_quiet) noexcept try {
  wanted_ = false;
  const sync::guard lock(arming_);
  thread_.stop();  // under the lock, so that no launch starts it again
  armed_.clear();
  for (const auto& each : pools()) {
    const sync::guard draining(each->draining);
    if (!each->pool.is_open()) continue;
    const own_calls ours(each->pool.context());
    each->pool.close(gpu_is_quiet);
    each->thinners.clear();
  }
} catch (const std::exception& error) {
  text::say(fmt::format("cannot free the buffers of probes: {}", error.what()));
}

// The driver frees the pool's memory with the context.
void prober::context_ending(CUcontext context) noexcept try {
  ++modules_version_;
  for (const auto& each : pools()) {
    if (each->pool.context() != context) continue;
    {
      const own_calls ours(context);
      driver().synchronize();
      drain(*each, true);
      const sync::guard draining(each->draining);
      if (each->pool.is_open()) each->pool.close(false);
    }
    const sync::guard lock(table_mutex_);
    std::erase(pools_, each);
  }
} catch (const std::exception&) {
  record::count_loss(record::loss::probe_unfinished);
}

}  // namespace kernlight::cuda
