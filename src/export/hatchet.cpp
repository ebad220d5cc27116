// A node holds only its own values. Kernels are leaves with mangled names, and copies are left out.
#include "export/exporters.hpp"
#include "stream/tracks.hpp"
#include "text/scan.hpp"
#include "topics/samples/hot_lines.hpp"

namespace kernlight::exporters {
namespace {

using format::u64;

struct hatchet_tree {
  struct values {
    u64 self_kernels = 0, self_gpu_ns = 0, device = 0;
    bool is_probe = false;
    format::metric_map metrics;
  };

  bool is_protons = false;  // in every detail. `export` keeps the layout that it was released with
  stream::path_tree paths;
  stream::by_node<values> nodes;
  std::map<u64, format::device> devices;
  std::map<std::string, std::set<std::size_t>> leaves_of;  // each symbol
};

class hatchet_pass {
 public:
  hatchet_pass(stream::context& in, hatchet_tree& tree) : in_(in), tree_(tree), node_of_(in.names, tree.paths) {}

  void operator()(const format::process& process) { shows_scopes_ = process.context == format::context::shadow; }
  void operator()(const format::device& device) {
    if (device.id < format::max_devices) (tree_.devices[device.id] = device).name = {};
  }
  void operator()(const format::metric& metric) {
    format::add_metric(tree_.nodes[node_of_(metric.path)].metrics, in_.names[metric.name].text, in_.value_of(metric));
  }
  void operator()(const format::launch& /*a window goes by its time*/) {}
  void operator()(const format::scope& scope) { show(scope.path); }
  void operator()(const format::kernel& kernel) {
    const std::size_t at = known_leaf_for(kernel);
    ++tree_.nodes[at].self_kernels;
    tree_.nodes[at].self_gpu_ns += in_.own_ns;
    tree_.nodes[at].device = kernel.device;
  }
  void operator()(const format::kernel_total& total) {
    const std::size_t at = tree_.paths.child(node_of_(total.path), in_.names[total.name].text);
    tree_.nodes[at].self_kernels += total.count;
    tree_.nodes[at].self_gpu_ns += total.duration;
    tree_.nodes[at].device = total.device;
  }

  // Sites hang below their kernel, each with its own cycles. `normalized_cycles` is the mean over a launch's tracks,
  // summed over the launches.
  void add_tracks(const stream::input& file) {
    std::map<std::array<u64, 3>, u64> tracks_of;
    const auto launch_of = [](const stream::track& track) {
      return std::array{track.device, track.grid_id, track.launch != nullptr ? track.launch->start : 0};
    };
    stream::for_each_track(file, "", [&](const stream::track& track) { tracks_of[launch_of(track)] += track.count(); });
    if (tracks_of.empty()) return;
    stream::for_each_track(file, "", [&](const stream::track& track) {
      if (track.launch == nullptr && !file.window.has(track.start)) return;
      std::size_t leaf = track.launch != nullptr ? known_leaf_for(*track.launch) : 0;
      if (leaf == 0 || (tree_.is_protons && tree_.paths[leaf].is_operation))
        leaf = tree_.paths.child(leaf, track.kernel->name);
      std::vector<std::size_t> nodes;
      std::vector<u64> own;
      for (const stream::site_row& site : track.kernel->sites) {
        own.push_back(track.totals[nodes.size()].cycles);
        if (site.parent) own[*site.parent] -= std::min(own[*site.parent], own.back());
        nodes.push_back(tree_.paths.child(site.parent ? nodes[*site.parent] : leaf, site.name));
      }
      const auto tracks = static_cast<double>(std::max<u64>(1, tracks_of[launch_of(track)]));
      for (std::size_t at = 0; at < nodes.size(); ++at) {
        format::add_metric(tree_.nodes[nodes[at]].metrics, "cycles", static_cast<std::int64_t>(own[at]));
        format::add_metric(tree_.nodes[nodes[at]].metrics, "normalized_cycles", static_cast<double>(own[at]) / tracks);
        tree_.nodes[nodes[at]].device = track.device, tree_.nodes[nodes[at]].is_probe = true;
      }
    });
  }

 private:
  // Among Python stacks, a scope appears only if it has metrics.
  void show(u64 path) {
    if (shows_scopes_) node_of_(path);
  }

  std::size_t known_leaf_for(const format::kernel& kernel) {
    const auto [entry, is_new] =
        leaves_.try_emplace({kernel.path, kernel.replayed_at, kernel.captured_at, kernel.name});
    if (is_new) {
      entry->second = leaf_for(kernel);
      tree_.leaves_of[in_.names[kernel.name].text].insert(entry->second);
    }
    return entry->second;
  }

  std::size_t leaf_for(const format::kernel& kernel) {
    const std::size_t parent =
        kernel.captured_at == 0
            ? node_of_(kernel.path)
            : node_of_.from(tree_.paths.child(node_of_(kernel.replayed_at), std::string(format::captured_state)),
                            kernel.captured_at - 1);
    if (tree_.paths[parent].is_operation) return parent;  // its name takes the kernel's place
    return tree_.paths.child(parent, in_.names[kernel.name].text);
  }

  stream::context& in_;
  hatchet_tree& tree_;
  stream::path_nodes node_of_;
  std::map<std::array<u64, 4>, std::size_t> leaves_;
  bool shows_scopes_ = true;
};

void add_counts(format::metric_map& metrics, const topics::stall_counts& counts, double share, bool is_protons) {
  std::string_view protons_reasons =
      "barrier branch_resolving dispatch_stall drain imc_miss lg_throttle long_scoreboard math_pipe_throttle membar "
      "mio_throttle misc no_instruction not_Selected selected short_scoreboard sleeping tex_throttle wait";
  for (; is_protons && counts.samples > 0 && !protons_reasons.empty();
       protons_reasons = text::after(protons_reasons, " "))
    metrics.try_emplace("stalled_" + std::string(text::before(protons_reasons, " ")), std::int64_t{0});
  for (const auto& [reason, cycles] : counts.reasons) {
    const auto samples =
        static_cast<std::int64_t>(stats::scaled(counts.samples, share * stats::ratio(cycles, counts.cycles)));
    const std::string spelled = reason == "no_instructions"              ? "no_instruction"
                                : is_protons && reason == "not_selected" ? "not_Selected"
                                                                         : reason;
    format::add_metric(metrics, "num_samples", samples);
    format::add_metric(metrics, "num_stalled_samples", reason == "selected" ? 0 : samples);
    format::add_metric(metrics, "stalled_" + spelled, samples);
  }
}

// By the samples of their scopes if kernels were serialized, and else by time.
std::map<std::size_t, u64> weigh_leaves(const hatchet_tree& tree, const std::set<std::size_t>& leaves,
                                        const topics::sampled_code& code, const stream::path_tree& scopes) {
  std::map<std::string, u64> by_path;
  for (const auto& [scope, counts] : code.by_scope) by_path[scopes.joined(scope)] += counts.samples;
  std::map<std::size_t, u64> by_samples, by_time;
  for (const std::size_t leaf : leaves) {
    const stream::path_tree::node& node = tree.paths[leaf];
    if (const u64 samples = by_path[tree.paths.joined(node.is_operation ? leaf : node.parent)])
      by_samples[leaf] = samples;
    by_time[leaf] = tree.nodes[leaf].self_gpu_ns + 1;
  }
  return by_samples.empty() ? by_time : by_samples;
}

// Lines hang below their kernel. One that ran in several places has its samples shared out.
void add_samples(hatchet_tree& tree, const topics::summary& from) {
  for (const auto& sampled : from.of<topics::samples>().codes) {
    const topics::hot_code code = place_samples(from, sampled);
    std::set<std::size_t> leaves = tree.leaves_of[code.symbol];
    if (leaves.empty()) leaves.insert(tree.paths.child(0, code.symbol));
    const std::map<std::size_t, u64> weights = weigh_leaves(tree, leaves, sampled.second, from.paths);
    u64 all = 0;
    for (const auto& [leaf, weight] : weights) all += weight;
    for (const auto& [leaf, weight] : weights) {
      const double share = stats::ratio(weight, all);
      add_counts(tree.nodes[leaf].metrics, code.without_line, share, tree.is_protons);
      for (const auto& [place, counts] : code.lines) {
        const std::size_t at = tree.paths.child(leaf, fmt::format("{}:{}@{}", place.file, place.line, code.symbol));
        add_counts(tree.nodes[at].metrics, counts, share, tree.is_protons);
      }
    }
  }
}

// Of a metric such as "load[#3]", which is one element of a list.
std::optional<u64> place_in_list(std::string_view name) {
  const std::size_t open = name.rfind("[#");
  if (open == std::string_view::npos || !name.ends_with(']')) return std::nullopt;
  return text::whole_number(name.substr(open + 2, name.size() - open - 3));
}

std::string_view list_name(std::string_view name) {
  return place_in_list(name) ? name.substr(0, name.rfind("[#")) : name;
}

std::string_view without_suffix(std::string_view name) {
  if (!name.ends_with("(exc)") && !name.ends_with("(pty)")) return name;
  name.remove_suffix(5);
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

bool viewer_shows(const hatchet_tree& tree, std::size_t at) {
  const stream::path_tree::node& node = tree.paths[at];
  if (node.name == format::launch_metadata_state) return false;
  if (node.children.empty()) return tree.nodes[at].self_kernels > 0 || !tree.nodes[at].metrics.empty();
  return std::any_of(node.children.begin(), node.children.end(),
                     [&](const auto& child) { return viewer_shows(tree, child.second); });
}

class hatchet_writer {
 public:
  // The viewer drops leaves without values, and fails if nothing is left. Such a tree gets zeros.
  hatchet_writer(const hatchet_tree& tree, const job& given)
      : tree_(tree), notices_(given.notices), json_(given.out), needs_zeros_(!viewer_shows(tree, 0)) {}

  void write() {
    json_.array([&] {
      write_node(0);
      json_.object([&] {
        if (!tree_.devices.empty()) json_.object("CUDA", [&] { write_devices(); });
      });
    });
  }

 private:
  void write_node(std::size_t at) {
    const stream::path_tree::node& node = tree_.paths[at];
    json_.object([&] {
      json_.object("frame", [&] {
        json_.member("name", at == 0 ? "ROOT" : node.name);
        json_.member("type", "function");
      });
      json_.object("metrics", [&] { write_metrics(metrics_of(at)); });
      json_.array("children", [&] {
        for (const auto& child : node.children) write_node(child.second);
      });
      if (at == 0 && !notices_.empty()) write_notices(json_, notices_);
    });
  }

  void write_metrics(const format::metric_map& metrics) {
    std::map<std::string_view, std::map<u64, const format::metric_value*>> lists;
    for (const auto& [name, value] : metrics) {
      if (const auto place = place_in_list(name)) lists[list_name(name)][*place] = &value;
    }
    for (const auto& [name, value] : metrics) {
      if (!place_in_list(name) && !lists.contains(name)) json_.member(name, value);
    }
    for (const auto& list : lists) {
      json_.array(list.first, [&] {
        for (const auto& [place, value] : list.second) json_.value(*value);
      });
    }
  }

  [[nodiscard]] format::metric_map metrics_of(std::size_t at) const {
    const hatchet_tree::values& node = tree_.nodes[at];
    format::metric_map metrics;
    bool has_times =
        at == 0 ? !tree_.is_protons : node.self_kernels > 0 || (needs_zeros_ && tree_.paths[at].children.empty());
    // A zero on the root tells the viewer to sum that metric into parents.
    for (std::size_t other = 0; at == 0 && other < tree_.paths.size(); ++other) {
      for (const auto& [name, value] : tree_.nodes[other].metrics) {
        if (format::is_exclusive(name) || std::holds_alternative<std::string>(value)) continue;
        metrics[std::string(list_name(without_suffix(name)))] = std::int64_t{0};
      }
      has_times = has_times || tree_.nodes[other].self_kernels > 0;
    }
    for (const auto& [name, value] : node.metrics) metrics[std::string(without_suffix(name))] = value;
    if (has_times) {
      metrics["count"] = static_cast<std::int64_t>(node.self_kernels);
      metrics["time (ns)"] = static_cast<std::int64_t>(node.self_gpu_ns);
    }
    if (node.self_kernels > 0 || (node.is_probe && tree_.is_protons)) {
      metrics["device_id"] = std::to_string(node.device);
      metrics["device_type"] = "CUDA";
    }
    return metrics;
  }

  void write_devices() {
    for (const auto& each : tree_.devices) {
      const format::device& device = each.second;
      json_.object(std::to_string(device.id), [&] {
        json_.member("arch", fmt::format("{}{}", device.major, device.minor));
        json_.member("bus_width", device.memory_bus_bits);
        json_.member("clock_rate", device.clock_khz);
        json_.member("memory_clock_rate", device.memory_clock_khz);
        json_.member("num_sms", device.multiprocessors);
      });
    }
  }

  const hatchet_tree& tree_;
  const std::vector<text::notice>& notices_;
  text::json_writer json_;
  bool needs_zeros_;
};

void write_tree(job& given, bool is_protons) {
  hatchet_tree tree{is_protons};
  for_each_recording(given.all.inputs, given.progress, [&](stream::context& in, const auto& progress) {
    hatchet_pass pass(in, tree);
    in.read(pass, progress);
    pass.add_tracks(in.file);
  });
  add_samples(tree, given.all);
  hatchet_writer(tree, given).write();
}

}  // namespace

void to_hatchet(job& given) { write_tree(given, false); }
void to_proton_tree(job& given) { write_tree(given, true); }

}  // namespace kernlight::exporters
