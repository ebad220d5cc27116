#include "import/nvtx_ranges.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/scan.hpp"

namespace kernlight::importers {

void nvtx_ranges::add(std::string_view text, std::string_view payload, foreign_trace::stretch when, u32 thread,
                      trace_collector::source from) {
  const std::string_view name =
      text.substr(0, std::min({text.find(", seq = "), text.find(", op_id = "), text.find(", sizes = ")}));
  torch_.clear();
  const trace_collector::host_event event{"", name, when.start, when.end - when.start, thread, 0, torch_};
  if (name.size() < text.size()) return add_operator(name, text.substr(name.size()), event);
  if (name.starts_with("nccl")) add_nccls(name, json::parse(payload), when.start, thread);
  into_.add(event, from);
}

// Such as "aten::mm, seq = 5, op_id = 97, sizes = [[8, 16], [16, 4]]".
void nvtx_ranges::add_operator(std::string_view name, std::string_view counters, trace_collector::host_event event) {
  torch_.sequence = text::leading_number(text::after(counters, ", seq = "));
  if (const std::string_view sizes = text::after(counters, ", sizes = "); !sizes.empty()) {
    json::text_stream text = json::text_stream::of(sizes);
    try {
      json::reader list(text, 4);
      torch_.read("Input Dims", list);
    } catch (const json::reader::fault&) {
      torch_.sizes.clear();
    }
  }
  // The engine's range comes first, and only the node's own within it has their number.
  std::deque<foreign_trace::span>& spans = into_.trace.spans;
  const auto node = latest_node_.extract(event.thread);
  const bool is_in_engine = !node.empty() && into_.trace.kinds[spans[node.mapped()].kind].meaning.text == name;
  if (is_in_engine && torch_.sequence) spans[node.mapped()].number = static_cast<u32>(*torch_.sequence);
  const bool is_engines = name.starts_with("autograd::engine::");
  if (is_engines) latest_node_[event.thread] = spans.size();
  if (is_engines || is_in_engine || names_a_node(name)) torch_.forward_thread = 1;
  const bool is_operator = torch_.forward_thread != 0 || torch_.sequence || name.starts_with("aten::") ||
                           name.starts_with("c10d::") || name == "record_param_comms";
  event.category = is_operator ? "cpu_op" : "user_annotation";
  into_.add(event, trace_collector::source::scope);
}

void nvtx_ranges::add_nccls(std::string_view name, const format::value& payload, time start, u32 thread) {
  const format::collective_kind kind = format::collective_named(name);
  const auto id = payload["NCCL communicator ID"].count(), bytes = payload["Message size [bytes]"].count();
  if (kind != format::collective_kind::unknown && name.find(':') == std::string_view::npos) {
    if (!id || !bytes) return void(lacks_payloads_ = true);
    const auto peer = payload["Peer rank"].count();
    return calls_.push_back({start, thread, kind, *id, *bytes, is_point_to_point(kind) ? peer.value_or(0) + 1 : 0});
  }
  // The ranges that make or end a communicator say who its members are. That of a split has those of the parent.
  const auto ranks = payload["No. of ranks"].count(), rank = payload["Rank"].count();
  if (!id || !ranks || !rank || text::has_any(name, "Split Shrink")) return;
  const u32 process = into_.trace.threads[thread].process;
  communicator& its = communicators_[{process, *id}];
  its = {*ranks, *rank + 1,
         its.has_other_members_here || (its.member_plus_one != 0 && its.member_plus_one != *rank + 1)};
}

// By thread and time, each with its work's key.
std::map<std::pair<nvtx_ranges::u32, nvtx_ranges::time>, u64> nvtx_ranges::list_nccl_launches() const {
  const foreign_trace& trace = into_.trace;
  std::map<std::pair<u32, u64>, u64> works;
  for (const foreign_trace::work& each : trace.works) {
    const foreign_trace::shape& shape = trace.shapes[each.shape];
    if (shape.kernel && shape.kernel->graph == 0 &&
        text::has_any(out_.text_of(shape.kernel->name), "ncclKernel ncclDevKernel ncclSym"))
      works[{shape.lane, each.correlation}] = each.key();
  }
  std::map<std::pair<u32, time>, u64> launches;
  for (const foreign_trace::call& each : trace.calls) {
    if (const auto found = works.find({trace.threads[each.thread].process, each.correlation}); found != works.end())
      launches[{u32{each.thread}, each.start}] = found->second;
  }
  return launches;
}

void nvtx_ranges::finish() {
  foreign_trace& trace = into_.trace;
  if (lacks_payloads_ && calls_.empty()) {
    out_.add(format::note{
        "its collectives have no groups or sizes. For those, give kernlight the .nsys-rep, or export it with "
        "--include-json true"});
  }
  // A process's place in its largest communicator is its rank.
  for (const auto& [key, its] : communicators_) {
    foreign_trace::process& process = trace.processes[key.first];
    if (its.ranks > process.ranks && !its.has_other_members_here)
      process.ranks = its.ranks, process.rank_plus_one = its.member_plus_one;
  }
  if (calls_.empty()) return;
  const auto launches = list_nccl_launches();
  std::ranges::stable_sort(calls_, {}, &nccl_call::start);
  std::map<std::array<u64, 4>, u64> counts;
  for (const nccl_call& each : calls_) {
    const u32 process = trace.threads[each.thread].process;
    const communicator& its = communicators_[{process, each.communicator}];
    const u64 sequence = ++counts[{process, each.communicator, each.peer_plus_one,
                                   each.peer_plus_one != 0 ? static_cast<u64>(each.kind) : 0}];
    const auto next = launches.lower_bound({each.thread, each.start});
    if (its.ranks == 1 || next == launches.end() || next->first.first != each.thread ||
        into_.is_capturing(each.thread, each.start))
      continue;
    trace.asked.emplace(
        next->second,
        format::collective_call{.name = out_.name(name_of(each.kind)),
                                .group = out_.name(fmt::format("{:08x}", each.communicator >> 32)),
                                .ranks = its.ranks,
                                .member_plus_one = its.has_other_members_here ? 0 : its.member_plus_one,
                                .peer_plus_one = each.peer_plus_one,
                                .sequence = its.has_other_members_here ? 0 : sequence,
                                .bytes = each.bytes * (has_shares(each.kind) ? std::max<u64>(its.ranks, 1) : 1),
                                .flags = format::collective::counted});
  }
}

}  // namespace kernlight::importers
