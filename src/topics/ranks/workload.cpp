#include "topics/ranks/workload.hpp"

#include "format/hash.hpp"
#include "topics/kernels/kinds.hpp"

namespace kernlight::topics {
namespace {

bool has_much_that_lacks_in(const workload& one, const workload& other) {
  u64 all_ns = 0, own_ns = 0;
  for (const auto& [kind, ns] : one.kinds) {
    all_ns += ns;
    if (!std::ranges::binary_search(other.kinds, kind, {}, &std::pair<u64, u64>::first)) own_ns += ns;
  }
  return own_ns > all_ns / 5;
}

}  // namespace

bool workload::is_foreign_to(const workload& other) const {
  return has_much_that_lacks_in(*this, other) && has_much_that_lacks_in(other, *this);
}

void workload_meter::add(const format::operator_call& call, stream::context& in) {
  if (!computes_on_host(in.sites[call.site])) return;
  sums& its = at(by_site_, call.site % format::max_names);
  its.ns += call.duration, its.mark += format::hash(in.names[call.inputs].text);
}

workload workload_meter::finish(stream::context& in) {
  workload made{.steps = std::max<u64>(in.facts.steady_steps, 1)};
  std::map<u64, u64> kinds;
  std::map<host_place, idle_row> places;
  for (const sums& each : by_symbol_) {
    if (each.symbol == nullptr) continue;
    const std::string& name = each.symbol->name;
    // A library picks among its kernels by the shapes.
    const std::string_view kind = class_of(name);
    kinds[format::hash(kind == "matmul" || kind == "attention" || kind == "convolution" ? kind : name)] += each.ns;
    made.mark += each.mark * format::hash(name);
    if (by_site_.empty()) places[{part::compute, short_name(name)}].ns += each.ns;
  }
  for (std::size_t id = 0; id < by_site_.size(); ++id) {
    if (by_site_[id].ns == 0) continue;
    const stream::site& site = in.sites[id];
    const std::string& name = (site.outermost_op != nullptr ? *site.outermost_op : site).text;
    places[host_place::at(site, part::compute, site.role == format::name_role::line ? "" : name)].ns += by_site_[id].ns;
    if (!by_symbol_.empty()) continue;
    kinds[format::hash(name)] += by_site_[id].ns;
    made.mark += by_site_[id].mark * format::hash(name);
  }
  made.kinds.assign(kinds.begin(), kinds.end());
  made.places = largest_places(places);
  return made;
}

}  // namespace kernlight::topics
