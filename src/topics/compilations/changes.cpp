#include "topics/compilations/compilations.hpp"

#include <deque>
#include <map>
#include <set>

#include "format/value_codec.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_compared = 128;

// What makes a compilation differ from another, by a key that is the same in both.
struct setting {
  std::string what, name, text;
};
using settings = std::map<std::string, setting>;

void add_parameter(const std::string& name, const value& parameter, settings& all) {
  const value::list& items = parameter["items"].items();
  for (std::size_t at = 0; at < items.size(); ++at) add_parameter(fmt::format("{}[{}]", name, at), items[at], all);
  if (const value* constant = parameter.find("value")) {
    all["1" + name] = {"constexpr", name, describe(*constant)};
  } else if (items.empty()) {
    const value& divisor = parameter["attributes"]["tt.divisibility"];
    all["1" + name] = {"dtype", name, parameter["type"].text()};
    all["2" + name] = {"alignment", name, divisor.is_null() ? "none" : describe(divisor)};
  }
}

settings settings_of(const value& facts) {
  settings all;
  for (const auto& [name, parameter] : facts["parameters"].members()) add_parameter(name, parameter, all);
  const value options = options_of(facts);
  for (const auto& [name, option] : options.members()) all["3" + name] = {"option", name, describe(option)};
  all["4"] = {"target", "target", describe(facts["metadata"]["target"]["arch"])};
  if (const std::string& key = facts["source_key"].text(); !key.empty())
    all["5"] = {"source", "source", short_hash(key)};
  return all;
}

std::vector<change> differences(const settings& before, const settings& now) {
  std::vector<change> changes;
  for (const auto& [key, is] : now) {
    const auto was = before.find(key);
    if (was == before.end()) {
      if (is.what == "option") changes.push_back({is.what, is.name, "unset", is.text});
    } else if (was->second.text != is.text) {
      // Triton makes a constexpr of an integer that is 1, and of None.
      changes.push_back({was->second.what == "constexpr" ? "constexpr" : is.what, is.name, was->second.text, is.text});
    }
  }
  for (const auto& [key, was] : before) {
    if (was.what == "option" && !now.contains(key)) changes.push_back({was.what, was.name, was.text, "unset"});
  }
  return changes;
}

}  // namespace

std::string_view compilation_row::origin() const {
  if ((flags & format::compilation::earlier) != 0) return "earlier";
  return (flags & format::compilation::by_worker) != 0 ? "worker" : "here";
}

value compilation_row::facts() const { return format::decode(encoded_facts); }

value options_of(const value& facts) {
  static const std::set<std::string_view> results = {
      "hash", "name", "target", "arch", "shared", "tmem_size", "tensordesc_meta", "num_warps_base", "triton_version"};
  const value& metadata = facts["metadata"];
  value options = value::map();
  for (const auto& [name, option] : metadata.members()) {
    if (!results.contains(name) && name.find("_scratch_") == std::string::npos && !name.starts_with("kernlight_"))
      options.set(name, option);
  }
  if (const value* asked = metadata.find("num_warps_base")) options.set("num_warps", *asked);
  return options;
}

std::optional<u64> spills_of(const value& facts) {
  const std::optional<u64> bytes = facts["local_bytes"].count();
  return bytes ? std::optional(*bytes / 4) : std::nullopt;
}

void explain_recompilations(std::vector<compilation_row>& rows) {
  std::set<std::string> hashes;
  std::map<std::string, std::deque<std::pair<std::string, settings>>> variants_of;
  for (compilation_row& row : rows) {
    if (row.encoded_facts.empty() || !hashes.insert(row.hash).second) continue;
    auto& variants = variants_of[row.name];
    settings now = settings_of(row.facts());
    for (const auto& [hash, before] : variants) {
      std::vector<change> changes = differences(before, now);
      if (!row.compared_with.empty() && changes.size() >= row.changes.size()) continue;
      row.compared_with = hash;
      row.changes = std::move(changes);
    }
    variants.emplace_front(row.hash, std::move(now));
    if (variants.size() > most_compared) variants.pop_back();
  }
}

std::vector<change> changes_between(const compilation_row& before, const compilation_row& now) {
  return differences(settings_of(before.facts()), settings_of(now.facts()));
}

std::string describe_changes(const std::vector<change>& changes) {
  std::string text;
  for (const change& each : changes) {
    text += text.empty() ? "" : ", ";
    text += each.what == "source" ? "the source"
                                  : fmt::format("{}{} {} -> {}", each.what == "alignment" ? "alignment of " : "",
                                                each.name, each.from, each.to);
  }
  return text.empty() ? "the compiler or its environment" : text;
}

}  // namespace kernlight::topics
