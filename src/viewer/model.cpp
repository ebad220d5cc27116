// The tree of modules and operators, and the copies of each line.
#include "topics/operators/tensors.hpp"
#include "viewer/drawings.hpp"

namespace kernlight::viewer {
namespace {

struct model_sums {
  static constexpr std::size_t most_nodes = 8000;

  struct node_key {
    std::size_t parent;
    std::string kind, name, detail, line;  // the detail is a module's class, or an operator's tensors

    auto operator<=>(const node_key&) const = default;
  };
  struct own_times {
    const node_key* key = nullptr;
    u64 forward_ns = 0, backward_ns = 0, count = 0;
  };
  struct copy_sums {
    u64 count = 0, bytes = 0, ns = 0;
  };

  // Past the limit, its time stays with the parent.
  std::size_t child(const node_key& key) {
    if (nodes.size() >= most_nodes && !numbers.contains(key)) return key.parent;
    const auto [entry, is_new] = numbers.try_emplace(key, nodes.size());
    if (is_new) nodes.push_back({&entry->first});
    return entry->second;
  }

  std::map<node_key, std::size_t> numbers;
  std::vector<own_times> nodes{1};
  std::map<std::array<std::string, 3>, copy_sums> copies;  // by name, operator and line
};

class model_pass {
 public:
  model_pass(model_sums& out, stream::context& in, bool has_gpu) : out_(out), in_(in), has_gpu_(has_gpu) {}

  void operator()(const format::launch& /*work goes with the step that launched it*/) {}
  void operator()(const format::kernel& kernel) { add(kernel.site, kernel.inputs, in_.own_ns); }
  void operator()(const format::transfer& copy) {
    add(copy.site, copy.inputs, in_.own_ns);
    if (!in_.is_steady) return;
    const stream::site& at = in_.sites[copy.site];
    std::array<std::string, 3> key = {stream::transfer_name(copy),
                                      at.outermost_op != nullptr ? at.outermost_op->text : "", line_of(at.source())};
    if (out_.copies.size() >= model_sums::most_nodes) key[1] = key[2] = "";
    model_sums::copy_sums& sums = out_.copies[key];
    ++sums.count, sums.bytes += copy.bytes, sums.ns += copy.duration;
  }
  void operator()(const format::operator_call& call) {
    if (has_gpu_) return;
    if (const stream::site& at = in_.sites[call.site]; at.outermost_op == &at)
      add(call.site, call.inputs, call.duration);
  }

 private:
  std::size_t module_at(const stream::site* module) {
    if (module == nullptr) return 0;
    const std::string path = stream::without_numbers(module->module_path()), kind(module->module_class());
    // One that is computed again in the backward pass has its first call above it.
    const stream::site* outer = module->parent->module;
    while (outer != nullptr && module->backward != nullptr && outer->backward == nullptr &&
           !outer->module_path().empty() && !module->module_path().starts_with(std::string(outer->module_path()) + "."))
      outer = outer->parent->module;
    return out_.child({module_at(outer), "module", path, kind});
  }

  std::size_t node_for(u64 site, u64 inputs) {
    const stream::site& at = in_.sites[site];
    std::size_t node = module_at(at.module);
    if (at.module == nullptr && at.optimizer != nullptr) node = out_.child({0, "range", at.optimizer->text});
    const stream::site* inner = at.op != nullptr ? at.op : at.backward != nullptr ? at.backward : at.range;
    if (inner == nullptr || inner == at.optimizer) return node;
    return out_.child({node, "operator", inner->text,
                       topics::describe_tensors(topics::operands_of(in_.names[inputs].text)), line_of(at.source())});
  }

  void add(u64 site, u64 inputs, u64 ns) {
    constexpr std::size_t most_known = 1U << 18;
    if (!in_.is_steady) return;
    if (known_.size() >= most_known) known_.clear();
    const auto [entry, is_new] = known_.try_emplace(site << 32 ^ inputs);
    if (is_new) entry->second = node_for(site, inputs);
    model_sums::own_times& its = out_.nodes[entry->second];
    (in_.sites[site].backward != nullptr ? its.backward_ns : its.forward_ns) += ns, ++its.count;
  }

  model_sums& out_;
  stream::context& in_;
  bool has_gpu_;
  std::unordered_map<u64, std::size_t> known_;
};

}  // namespace

void write_model(text::json_writer& json, const topics::summary& all, const std::vector<course>& courses) {
  model_sums sums;
  const bool has_gpu = std::ranges::any_of(courses, [](const course& each) { return each.plan.has_gpu_work; });
  u64 steps = 0;
  for (const course& each : courses) {
    if (all.steady_steps() > 0 && all.files[each.file].steady_steps == 0) continue;
    steps += all.files[each.file].steady_steps;
    stream::context in(each.input);
    in.steady = each.plan.steady, in.tuning = each.plan.tuning, in.bursts = each.plan.bursts;
    in.read(model_pass(sums, in, has_gpu));
  }
  json.member("steps", steps), json.member("has_gpu", has_gpu);
  json.array("nodes", [&] {
    for (const model_sums::own_times& each : sums.nodes) {
      json.object([&] {
        json.member("forward", each.forward_ns), json.member("backward", each.backward_ns),
            json.member("count", each.count);
        if (each.key == nullptr) return;
        json.member("parent", each.key->parent), json.member("kind", each.key->kind),
            json.member("name", each.key->name);
        json.member("detail", each.key->detail), json.member("line", each.key->line);
      });
    }
  });
  json.array("copies", [&] {
    for (const auto& each : sums.copies) {
      json.object([&] {
        json.member("name", each.first[0]), json.member("operator", each.first[1]), json.member("line", each.first[2]);
        json.member("count", each.second.count), json.member("bytes", each.second.bytes),
            json.member("ns", each.second.ns);
      });
    }
  });
}

}  // namespace kernlight::viewer
