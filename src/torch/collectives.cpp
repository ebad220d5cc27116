#include "torch/collectives.hpp"

#include <map>

#include "record/collectives.hpp"
#include "torch/library.hpp"

namespace kernlight::torch {
namespace {

using record::u64;

void add_tensors(format::collective_call& call, const abi::value& input) {
  if (input.tag == abi::value::tensor) add_tensor(call, input.object);
  if (input.tag != abi::value::list) return;
  for (const abi::value& each : input.items()) add_tensors(call, each);
}

// PyTorch numbers a rank's sends and receives together, and those of a batch alike. That shows if we have missed one.
bool has_seen_every_message(u64 group, std::int64_t number) {
  struct latest {
    sync::mutex mutex;
    std::map<u64, std::optional<std::int64_t>> numbers GUARDED_BY(mutex);
  };
  static auto* const known = new latest;
  const sync::guard lock(known->mutex);
  std::optional<std::int64_t>& before = known->numbers.try_emplace(group, number).first->second;
  before = before && number <= *before + 1 ? std::optional(number) : std::nullopt;
  return before.has_value();
}

}  // namespace

void add_tensor(format::collective_call& call, const void* tensor) {
  if (tensor == libtorch.undefined_tensor) return;
  const abi::tensor_shape& shape = libtorch.shape_of(tensor);
  if (shape.dtype >= abi::dtype_names.size() || shape.elements < 0) return;
  call.bytes += static_cast<u64>(shape.elements) * format::bytes_of_element(abi::dtype_names[shape.dtype]);
  if (call.dtype == 0) call.dtype = record::names.intern(abi::dtype_names[shape.dtype]);
}

std::optional<format::collective_call> describe_collective(std::span<const abi::value> inputs) {
  using abi::value;
  enum : std::uint8_t { numbered, named, rank, word, in_splits, out_splits, first_rank, stride, ranks, count };
  const value* tensors = !inputs.empty() && inputs[0].tag != value::tuple ? inputs.data() : nullptr;
  const std::span<const value> given = inputs.subspan(tensors != nullptr ? 1 : 0);
  const auto are = [&](std::uint32_t tag, auto... at) { return ((given[at].tag == tag) && ...); };
  if (given.size() < count || !are(value::tuple, numbered, named) || !are(value::string, word) ||
      !are(value::integer, rank, first_rank, stride, ranks)) {
    return std::nullopt;
  }
  const std::span<const value> number = given[numbered].members(), group = given[named].members();
  const format::collective_kind kind = format::collective_named(given[word].text());
  if (kind == format::collective_kind::unknown || given[ranks].number < 2 || number.empty() ||
      number[0].tag != value::integer || group.size() != 2) {
    return std::nullopt;
  }
  if (tensors == nullptr && number[0].number == 0) return std::nullopt;  // such as "broadcastUniqueNCCLID"
  format::collective_call call{.name = record::names.intern(name_of(kind)),
                               .group = record::names.intern(group[0].text()),
                               .description = record::names.intern(group[1].text()),
                               .ranks = static_cast<u64>(given[ranks].number),
                               .sequence = static_cast<u64>(number[0].number)};
  if (given[first_rank].number >= 0) {
    call.first_rank_plus_one = static_cast<u64>(given[first_rank].number) + 1;
    call.rank_stride = static_cast<u64>(std::max<std::int64_t>(0, given[stride].number));
  }
  if (tensors != nullptr) add_tensors(call, *tensors);
  call.bytes = format::whole_bytes(kind, call.bytes, call.ranks);
  // The others give their root.
  if (holds_all_ranks(kind)) call.member_plus_one = static_cast<u64>(given[rank].number) + 1;
  if (is_point_to_point(kind)) {
    call.peer_plus_one = static_cast<u64>(given[rank].number) + 1;
    call.flags = format::collective_call::counted;
    call.sequence = has_seen_every_message(call.group, number[0].number)
                        ? record::count_message(call.group, kind, call.peer_plus_one)
                        : 0;
  }
  return call;
}

}  // namespace kernlight::torch
