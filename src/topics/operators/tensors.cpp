#include "topics/operators/tensors.hpp"

#include <fmt/ranges.h>

#include "text/scan.hpp"

namespace kernlight::topics {
namespace {

std::vector<format::u64> numbers_in(std::string_view list) {
  std::vector<format::u64> numbers;
  if (list.starts_with('[')) list = text::before(list.substr(1), "]");
  for (; !list.empty(); list = text::after(list, ",")) numbers.push_back(text::leading_number(list).value_or(0));
  return numbers;
}

operand tensor_of(std::string_view spelled) {
  const std::string_view dtype = text::before(spelled, "[");
  return {.dtype = dtype, .sizes = numbers_in(spelled.substr(dtype.size()))};
}

operand operand_of(std::string_view spelled) {
  if (spelled.starts_with('=')) return {.values = numbers_in(spelled.substr(1))};
  if (!spelled.starts_with('(')) return tensor_of(spelled);
  operand list;
  for (spelled = text::before(spelled.substr(1), ")"); !spelled.empty(); spelled = text::after(spelled, " "))
    list.members.push_back(tensor_of(text::before(spelled, " ")));
  return list;
}

}  // namespace

double operand::elements() const {
  double product = dtype.empty() && sizes.empty() ? 0 : 1;
  for (const format::u64 size : sizes) product *= static_cast<double>(size);
  return product;
}

unsigned operand::bits() const {
  const std::string_view width = dtype == "int8" ? "8" : text::after(dtype, "float");
  const format::u64 found = text::leading_number(width).value_or(0);
  return found == 8 || found == 16 || found == 32 || found == 64 ? static_cast<unsigned>(found) : 0;
}

std::vector<operand> operands_of(std::string_view inputs) {
  std::vector<operand> all;
  for (std::size_t at = 0; !inputs.empty() && at <= inputs.size();) {
    const std::string_view spelled = text::before(inputs.substr(at), ";");
    all.push_back(operand_of(spelled));
    at += spelled.size() + 1;
  }
  return all;
}

std::string without_values(std::string_view inputs) {
  std::string kept;
  bool is_value = false;
  for (const char letter : inputs) {
    is_value = letter == '=' || (is_value && letter != ';');
    if (!is_value) kept += letter;
  }
  return kept;
}

format::value shapes_of(const std::vector<operand>& inputs) {
  format::value::list all;
  for (const operand& each : inputs)
    all.push_back(each.members.empty() ? format::list_of(each.sizes) : shapes_of(each.members));
  return all;
}

format::value dtypes_of(const std::vector<operand>& inputs) {
  format::value::list all;
  for (const operand& each : inputs) all.emplace_back(each.members.empty() ? each.dtype : each.members[0].dtype);
  return all;
}

std::string describe_tensors(const std::vector<operand>& inputs) {
  constexpr std::size_t most_shown = 3;
  std::vector<std::string> words;
  std::string_view dtype;
  for (const operand& each : inputs) {
    if (!each.members.empty()) words.push_back(fmt::format("{} tensors", each.members.size()));
    if (each.sizes.empty()) continue;
    words.push_back(fmt::format("{}{}", each.dtype == dtype ? "" : each.dtype, each.sizes));
    dtype = each.dtype;
  }
  words.resize(std::min(words.size(), most_shown));
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace kernlight::topics
