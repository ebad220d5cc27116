#include "stream/calls.hpp"

#include <set>

#include "format/value_text.hpp"

namespace kernlight::stream {

const tensor_sizes& call_row::tensors() const {
  if (sizes) return *sizes;
  tensor_sizes& sum = sizes.emplace();
  std::set<std::array<u64, 3>> seen;
  format::for_each_tensor(arguments(false), [&](const format::value& tensor) {
    const auto number = [&](const char* key) { return tensor[key].count().value_or(0); };
    u64 bytes = number("element_size");
    for (std::size_t at = 0; at < tensor["shape"].items().size() && at < tensor["strides"].items().size(); ++at) {
      if (tensor["strides"].items()[at].count() != 0U) bytes *= tensor["shape"].items()[at].count().value_or(0);
    }
    if (!seen.insert({number("storage"), number("storage_offset"), bytes}).second) return;
    sum.bytes += bytes;
    if (number("alignment") < 16) sum.misaligned_bytes += bytes;
    sum.has_doubles = sum.has_doubles || tensor["dtype"].text().ends_with("float64") || number("element_size") > 8;
  });
  return sum;
}

}  // namespace kernlight::stream
