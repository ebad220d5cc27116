#include "topics/signatures/signature_table.hpp"

#include "format/hash.hpp"

namespace kernlight::topics {
namespace {

constexpr std::size_t most_columns = 4096, most_recent = 1U << 14;

value triple(const std::array<u64, 3>& sizes) { return value::list{sizes[0], sizes[1], sizes[2]}; }

u64 hash_of_numbers(const auto& numbers) {
  return format::hash({reinterpret_cast<const char*>(numbers.data()), sizeof numbers});
}

}  // namespace

void signature_table::add(const stream::kernel_run& run) {
  const stream::call_row* call = run.call.get();
  if (call != nullptr) {
    variant_row& variant = variants_[call->hash];
    (call->is_trial() ? variant.trials : variant.launches).add(run);
    if (call->is_trial()) return;
  }
  const format::kernel timed = run.timed != nullptr ? *run.timed : format::kernel();
  const auto grid = call != nullptr ? call->grid : std::array{timed.grid_x, timed.grid_y, timed.grid_z};
  const u64 recorded = hash_of_numbers(
      call != nullptr
          ? std::array<u64, 4>{hash_of_numbers(grid), format::hash(call->hash), format::hash(call->encoded_arguments)}
          : std::array<u64, 4>{hash_of_numbers(grid), timed.block_x, timed.block_y, timed.block_z});
  const auto known = recent_.find(recorded);
  signature_row& row = known != recent_.end() ? *known->second : find_or_make(run, grid);
  if (recent_.size() >= most_recent) recent_.clear();
  recent_[recorded] = &row;
  row.add(run);
  if (call != nullptr) add_metrics(row.metrics, call->metrics);
  ++launches_;
  if (rows_.size() > most_rows) merge_most_varied();
}

signature_row& signature_table::find_or_make(const stream::kernel_run& run, const std::array<u64, 3>& grid) {
  key signature{run.call ? run.call->hash : "", {}};
  if (run.call || run.timed != nullptr) note(signature, "grid", false, {}, describe(triple(grid)));
  if (run.call) {
    const value arguments = run.call->arguments(false);
    std::vector<std::string> texts = describe_arguments(arguments);
    for (std::size_t at = 0; at < texts.size(); ++at) {
      const auto& [name, given] = arguments.members()[at];
      note(signature, name, true, given, std::move(texts[at]));
    }
  } else if (run.timed != nullptr) {
    note(signature, "block", false, {}, describe(triple({run.timed->block_x, run.timed->block_y, run.timed->block_z})));
  }
  const auto [entry, is_new] = rows_.try_emplace(signature);
  if (is_new) entry->second = {{}, signature.first, launches_, run.call, grid, signature.second};
  return entry->second;
}

void signature_table::note(key& signature, const std::string& name, bool is_argument, const value& given,
                           std::string text) {
  if (columns_.size() >= most_columns) return;
  const auto [entry, is_new] = column_of_.try_emplace({is_argument, name}, columns_.size());
  if (is_new) columns_.push_back({.name = name, .is_argument = is_argument, .first = given});
  column_row& column = columns_[entry->second];
  if (column.values.size() < column_row::most_counted && column.values.insert(format::hash(text)).second) {
    if (column.examples.size() < column_row::most_examples) column.examples.push_back(text);
    for (const char* field : {"dtype", "shape", "strides", "device", "storage_offset", "alignment", "storage"}) {
      if (given[field] != column.first[field]) column.varied_fields.insert(field);
    }
  }
  if (!column.merged) signature.second[entry->second] = std::move(text);
}

// Rows of different compilations stay apart, so there can be more rows than the limit.
void signature_table::merge_most_varied() {
  const auto weight = [](const column_row& each) { return each.merged ? 0 : each.values.size(); };
  const auto most = std::max_element(columns_.begin(), columns_.end(),
                                     [&](const auto& a, const auto& b) { return weight(a) < weight(b); });
  if (most == columns_.end() || weight(*most) <= 1) return;
  most->merged = true;
  recent_.clear();
  for (auto& [old_key, row] : std::exchange(rows_, {})) {
    row.texts.erase(static_cast<std::size_t>(most - columns_.begin()));
    const auto [entry, is_new] = rows_.try_emplace({row.hash, row.texts}, row);
    if (is_new) continue;
    signature_row& kept = entry->second;
    if (row.first_launch < kept.first_launch) std::swap(row, kept);
    kept.count += row.count;
    kept.durations.merge(row.durations);
    format::add_metrics(kept.metrics, row.metrics);
  }
}

std::vector<const signature_row*> signature_table::rows() const {
  std::vector<const signature_row*> all;
  all.reserve(rows_.size());
  for (const auto& each : rows_) all.push_back(&each.second);
  std::sort(all.begin(), all.end(), [](const signature_row* a, const signature_row* b) {
    return std::tuple(b->durations.total(), b->count, a->first_launch) <
           std::tuple(a->durations.total(), a->count, b->first_launch);
  });
  return all;
}

const signature_row* signature_table::row_of(const stream::call_row& call) const {
  key signature{call.hash, {}};
  const auto add_text = [&](bool is_argument, const std::string& name, const std::string& text) {
    const auto column = column_of_.find({is_argument, name});
    if (column != column_of_.end() && !columns_[column->second].merged) signature.second[column->second] = text;
  };
  add_text(false, "grid", describe(triple(call.grid)));
  const value arguments = call.arguments(false);
  const std::vector<std::string> texts = describe_arguments(arguments);
  for (std::size_t at = 0; at < texts.size(); ++at) add_text(true, arguments.members()[at].first, texts[at]);
  const auto found = rows_.find(signature);
  return found == rows_.end() ? nullptr : &found->second;
}

}  // namespace kernlight::topics
