#include "import/torch_collectives.hpp"

#include <algorithm>

#include "format/hash.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

// Its name as operators have it, and its size.
std::pair<std::string, u64> element_named(std::string_view type) {
  constexpr auto older =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"Float", "float32"},
                                                                    {"Double", "float64"},
                                                                    {"Half", "float16"},
                                                                    {"Long", "int64"},
                                                                    {"Int", "int32"},
                                                                    {"Short", "int16"},
                                                                    {"Char", "int8"},
                                                                    {"Byte", "uint8"},
                                                                    {"ComplexFloat", "complex64"},
                                                                    {"ComplexDouble", "complex128"}});
  const auto* known = std::ranges::find(older, type, [](const auto& each) { return each.first; });
  std::string name(known != older.end() ? known->second : type);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return {name, format::bytes_of_element(name)};
}

// "[0, 2, 4]". A long list is cut by "...", and then only those before that count.
std::vector<u64> ranks_listed(std::string_view list) {
  std::vector<u64> all;
  for (list = text::after(list, "["); const auto rank = text::leading_number(list); list = text::after(list, ","))
    all.push_back(*rank);
  return all;
}

}  // namespace

void torch_collective::clear() {
  if (std::exchange(is_set_, false)) texts_ = {};
}

[[gnu::noinline]] bool torch_collective::read(std::string_view key, json::reader& json) {
  static constexpr std::array<std::string_view, number + 1> keys = {"Collective name",
                                                                    "dtype",
                                                                    "In msg nelems",
                                                                    "Out msg nelems",
                                                                    "Group size",
                                                                    "Process Group Name",
                                                                    "Process Group Description",
                                                                    "Process Group Ranks",
                                                                    "Src Rank",
                                                                    "Dst Rank",
                                                                    "Seq"};
  const auto* found = std::ranges::find(keys, key);
  if (found == keys.end()) return false;
  is_set_ = true;
  std::string& into = texts_.at(static_cast<std::size_t>(found - keys.begin()));
  if (json.peek() != '[') return into = json.scalar().substr(0, format::max_text_bytes), true;
  into = "[";
  json.array([&] {
    const std::string_view item = json.scalar();
    if (into.size() + item.size() < format::max_text_bytes) into.append(into.size() > 1 ? ", " : "").append(item);
  });
  into += ']';
  return true;
}

u64 torch_collective::hash() const {
  u64 sum = 0;
  for (std::size_t at = 0; at < number; ++at) sum = sum * 31 + format::hash(texts_.at(at));
  return sum;
}

u64 torch_collective::sequence() const { return text::whole_number(texts_[number]).value_or(0); }

std::optional<format::collective_call> torch_collective::call(std::string_view kernel, builder& out) const {
  const auto count = [&](field which) { return text::whole_number(texts_[which]); };
  const std::vector<u64> listed = ranks_listed(texts_[members]);
  const format::collective_kind kind = format::collective_named(texts_[word].empty() ? kernel : texts_[word]);
  const auto [type, element_bytes] = element_named(texts_[dtype]);
  format::collective_call made{.name = out.name(name_of(kind)),
                               .group = out.name(texts_[texts_[group].empty() ? members : group]),
                               .description = texts_[description].empty() ? 0 : out.name(texts_[description]),
                               .ranks = count(ranks).value_or(listed.size()),
                               .bytes = std::max(count(inputs).value_or(0), count(outputs).value_or(0)) * element_bytes,
                               .dtype = type.empty() ? 0 : out.name(type)};
  if (made.ranks == 1) return std::nullopt;
  made.set_members(listed);
  if (const auto peer = count(kind == format::collective_kind::send ? to : from); peer && is_point_to_point(kind)) {
    const auto place = std::ranges::find(listed, *peer);
    made.peer_plus_one = place != listed.end()   ? static_cast<u64>(place - listed.begin()) + 1
                         : made.rank_stride != 0 ? (*peer + 1 - made.first_rank_plus_one) / made.rank_stride + 1
                                                 : 0;
  }
  return made;
}

}  // namespace kernlight::importers
