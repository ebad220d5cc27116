#pragma once

#include <unordered_map>

#include "cuda/instrument.hpp"
#include "cuda/probe_pool.hpp"
#include "cuda/probe_records.hpp"

namespace kernlight::cuda {

// Wakes the probes of kernels as they are launched, and collects what they write. It does not need CUPTI, but without
// it only Triton's kernels are found.
class prober final : public instrument {
 public:
  using u64 = std::uint64_t;

  prober(record::recorder& recorder, own_streams& streams);

  // It is wanted with a mode, and once a module with probes was seen loading.
  void follow(const modes::selection& open, circumstances now) noexcept override;
  void before_kernel(CUfunction function, const char* name, CUstream stream) noexcept override;
  void module_seen(std::uint32_t id, std::string_view cubin, bool is_loading) noexcept override;
  void module_unloading(std::uint32_t /*id*/) noexcept override { ++modules_version_; }
  void context_ending(CUcontext context) noexcept override;
  std::vector<CUcontext> contexts() override;
  void settle(bool gpu_is_quiet) noexcept override;
  void close(bool gpu_is_quiet) noexcept override EXCLUDES(arming_);

 private:
  struct shared_pool {
    shared_pool(CUcontext context, own_streams& streams) : pool(context, streams) {}
    // Held to open, drain or close the pool. Its context, and its copies for arming, need no lock.
    sync::mutex draining{sync::level::probe_draining};
    probe_pool pool;
    std::unordered_map<u64, launch_thinner> thinners;  // by table, under `draining`
  };
  struct armed_kernel {
    CUdeviceptr enabled = 0;  // 0: it has no probes
    u64 every = 1, launches = 0;
    bool is_enabled = true;
  };

  armed_kernel arm(CUfunction function, const char* name, CUcontext context) REQUIRES(arming_);
  shared_pool& open_pool(CUcontext context) REQUIRES(arming_);
  std::vector<std::shared_ptr<shared_pool>> pools() EXCLUDES(table_mutex_);
  bool drain(shared_pool& each, bool gpu_is_quiet) noexcept;

  own_streams& streams_;
  record::periodic_thread thread_;
  std::atomic<bool> saw_probes_ = false;
  std::atomic<std::optional<bool>> keeps_few_;  // as the sessions' mode has it
  std::atomic<unsigned> modules_version_ = 0;

  sync::mutex arming_{sync::level::probe_arming};  // a launch may take it
  std::optional<modes::probing> mode_ GUARDED_BY(arming_);
  unsigned armed_version_ GUARDED_BY(arming_) = 0;
  std::map<std::pair<CUcontext, CUfunction>, armed_kernel> armed_ GUARDED_BY(arming_);

  sync::mutex table_mutex_ ACQUIRED_AFTER(arming_);
  std::vector<std::shared_ptr<shared_pool>> pools_ GUARDED_BY(table_mutex_);
  std::unordered_map<u64, std::shared_ptr<const probe_table>> tables_ GUARDED_BY(table_mutex_);
};

}  // namespace kernlight::cuda
