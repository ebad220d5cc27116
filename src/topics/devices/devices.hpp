// How long each GPU was busy, and in which scopes it had nothing to do.
#pragma once

#include "topics/devices/idle_time.hpp"
#include "topics/devices/usage.hpp"
#include "topics/question.hpp"

namespace kernlight::topics {

class devices {
 public:
  void read(const format::kernel& kernel, stream::context& in) {
    meter(in).usage.add(kernel, in.symbol_of(kernel.name).is_collective);
  }
  void read(const format::transfer& transfer, stream::context& in) { meter(in).usage.add(transfer); }
  void read(const format::pause& pause, stream::context& in) { meter(in).usage.add(pause); }
  void read(const format::launch& launch, stream::context& in) { meter(in).idle.add_launcher(launch.thread); }
  void read(const format::scope& scope, stream::context& in) {
    meter(in).idle.add({scope.thread, scope.start, scope.start + scope.duration, in.node_of(scope.path)});
  }
  void end_file(stream::context& in);
  void merge(devices& part, const stream::placement& at);
  void fields(auto& visit) { visit(by_file, idle_ns, steady_idle_ns); }
  void find(const question& asked, finding_list& out) const;

  [[nodiscard]] device_usage usage(std::size_t file, u64 device) const;
  // Of all files and devices.
  [[nodiscard]] u64 sum(u64 device_usage::* part) const;

  std::vector<std::map<u64, device_usage>> by_file;
  stream::by_node<u64> idle_ns;  // see idle_time.hpp. The root has all of it
  stream::by_node<u64> steady_idle_ns;

 private:
  struct meters {
    idle_time idle;
    usage_meter usage;
  };

  meters& meter(stream::context& in) { return meters_ ? *meters_ : begin(in); }
  meters& begin(stream::context& in);

  std::unique_ptr<meters> meters_;  // while a file is read
};

}  // namespace kernlight::topics
