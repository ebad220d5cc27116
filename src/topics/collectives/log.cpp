#include "topics/collectives/log.hpp"

#include "text/figures.hpp"

namespace kernlight::topics {

std::string group_key::label() const {
  return description.empty() || description == "undefined" ? name : fmt::format("{} ({})", name, description);
}

bool call_key::agrees_with(const call_key& other) const {
  using enum collective_kind;
  if (kind != other.kind && !(is_point_to_point(kind) && is_point_to_point(other.kind))) return false;
  // Ranks may give different amounts to the others.
  if (kind == all_gather || kind == all_to_all || kind == gather || kind == scatter) return true;
  return is_rounded || other.is_rounded || (bytes == other.bytes && dtype == other.dtype);
}

std::string call_key::label() const {
  host_place shown = place;
  shown.what = name_of(kind);
  if (bytes > 0) shown.what += fmt::format(" of {}{}", is_rounded ? "up to " : "", text::bytes(bytes));
  if (bytes > 0 && !dtype.empty()) shown.what += " of " + dtype;
  return shown.label();
}

void call_sums::operator+=(const call_sums& more) {
  for (const auto each : {&call_sums::count, &call_sums::bytes, &call_sums::timed, &call_sums::ns, &call_sums::whole_ns,
                          &call_sums::in_a_row, &call_sums::in_a_row_ns, &call_sums::matched, &call_sums::matched_ns,
                          &call_sums::waiting_ns, &call_sums::transfer_ns}) {
    this->*each += more.*each;
  }
}

}  // namespace kernlight::topics
