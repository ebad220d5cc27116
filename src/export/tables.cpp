// A table for each record that is `exported_as` one, with the columns that it declares.
#include <bit>

#include "export/batches.hpp"
#include "export/exporters.hpp"
#include "stream/kernel_runs.hpp"
#include "stream/tracks.hpp"
#include "text/scan.hpp"

namespace kernlight::exporters {
namespace {

using format::column_type;
using format::u64;

// These released tables have only some of their columns, in this order. Append to them, and never reorder.
const std::map<std::string_view, std::string_view> chosen_columns = {
    {"processes", "path rank pid host command modes start_ns start_unix_ns"},
    {"devices", "device name architecture multiprocessors memory_bytes clock_khz"},
    {"scopes", "thread name path start_ns duration_ns unfinished"},
    {"metrics", "scope scope_start_ns name value text"},
    {"launches", "launch thread scope time_ns operation withdrawn"},
    {"transfers", "name scope start_ns duration_ns bytes device stream launch"},
    {"totals", "name scope device count duration_ns"},
    {"samples", "time_ns source name value"},
    {"compilations", "name hash scope time_ns duration_ns cache_hit registers spills options"},
    {"artifacts", "owner role bytes missing"},
    {"trials", "tuning name hash key config duration_ns winner"},
    {"stalls", "kernel cubin offset reason samples period start_ns duration_ns launch"},
    {"notes", "text is_gap"}};

template <class T>
std::optional<T> only_if(bool is_known, T value) {
  return is_known ? std::optional(std::move(value)) : std::nullopt;
}

// Each gives `cell` what follows from a record. That replaces a declared column of the same name.
void derive(const format::process& it, stream::context& in, auto&& cell) {
  cell("path", in.file.path.native()), cell("rank", in.file.identified(it).rank());
}
void derive(const format::device& it, stream::context& /*in*/, auto&& cell) {
  cell("architecture", 10 * it.major + it.minor);
}
void derive(const format::scope& it, stream::context& in, auto&& cell) {
  cell("name", in.names[it.path].text), cell("unfinished", (it.flags & format::scope::unfinished) != 0);
}
void derive(const format::metric& it, stream::context& in, auto&& cell) {
  const format::metric_value held = in.value_of(it);
  const auto* text = std::get_if<std::string>(&held);
  cell("value", text == nullptr ? std::optional(format::as_real(held)) : std::nullopt);
  cell("text", text == nullptr ? std::nullopt : std::optional(*text));
}
void derive(const format::launch& it, stream::context& /*in*/, auto&& cell) {
  constexpr std::array<std::string_view, 5> operations = {"kernel", "copy", "memset", "graph", "other"};
  cell("operation", operations[std::min<std::size_t>(static_cast<std::size_t>(it.operation), 4)]);
  cell("withdrawn", it.change() < 0);
}
void derive(const format::transfer& it, stream::context& /*in*/, auto&& cell) {
  cell("name", stream::transfer_name(it));
}
void derive(const format::compilation& it, stream::context& /*in*/, auto&& cell) {
  const format::value facts = format::decode(it.facts);
  cell("cache_hit", (it.flags & format::compilation::cache_hit) != 0), cell("registers", facts["registers"].count());
  cell("spills", topics::spills_of(facts)), cell("options", describe_members(topics::options_of(facts)));
}
void derive(const format::trial& it, stream::context& /*in*/, auto&& cell) {
  cell("winner", (it.flags & format::trial::winner) != 0);
}
void derive(const format::note& it, stream::context& /*in*/, auto&& cell) {
  cell("is_gap", (it.flags & format::note::gap) != 0);
}

template <class Record>
concept exported = requires { Record::exported_as; };

class table_pass {
 public:
  explicit table_pass(job& given) : given_(given) {}

  void read(stream::context& in, const stream::progress_callback& progress) {
    in_ = &in, paths_.clear();
    file_ = static_cast<u64>(&in.file - given_.all.inputs.data());
    offset_ = given_.all.of<topics::ranks>().offsets[file_];
    if (tables_.size() == joined_tables) std::apply([&](auto... each) { (declare(each), ...); }, format::all_records{});
    in.read(*this, progress);
    stream::for_each_run({in.file}, "", {}, [&](const stream::kernel_run& run) { add_run(run); });
    for_each_track(in.file, "", [&](const stream::track& track) { add_track(track); });
  }

  template <exported Record>
  void operator()(const Record& record) {
    auto& [table, places] = of_records_.at(Record::kind);
    const std::size_t* place = places.data();
    cells_of(record, [&, &table = table](const char* /*name*/, const auto& content) {
      if (const std::size_t at = *place++; at != unused) table->put(at, content);
    });
    table->end_row();
  }

  void finish() {
    for (const text::notice& each : given_.notices)
      notices_.add(each.kind, only_if(!each.file.empty(), each.file), each.text);
    for (auto& [name, each] : tables_) each.flush();
  }

 private:
  static constexpr std::size_t unused = SIZE_MAX, joined_tables = 4;

  template <class Column>
  auto content_of(const Column& column) {
    const auto& held = column.held();
    if constexpr (Column::type == column_type::number) return static_cast<u64>(held);
    if constexpr (Column::type == column_type::maybe) return only_if(held != 0, held);
    if constexpr (Column::type == column_type::real) return std::bit_cast<double>(held);
    if constexpr (Column::type == column_type::time) return at(held);
    if constexpr (Column::type == column_type::name) return std::string_view(in_->names[held].text);
    if constexpr (Column::type == column_type::symbol) return std::string_view(in_->symbol_of(held).name);
    if constexpr (Column::type == column_type::path) return path(held);
    if constexpr (Column::type == column_type::text) return held;
    if constexpr (Column::type == column_type::value) return describe_members(format::decode(held));
  }

  template <class Record>
  void cells_of(const Record& record, auto&& cell) {
    if constexpr (requires { derive(record, *in_, cell); }) derive(record, *in_, cell);
    cell("file", file_);
    Record::columns(record, [&](const auto&... columns) { (cell(columns.name, content_of(columns)), ...); });
  }

  template <class Record>
  void declare(const Record& empty) {
    if constexpr (exported<Record>) {
      std::vector<std::pair<std::string, std::string>> cells;
      cells_of(empty, [&](const char* name, const auto& content) {
        cells.emplace_back(name, batch_writer::type_of(content));
      });
      declare(Record::kind, Record::exported_as, cells);
    }
  }

  void declare(u64 kind, std::string_view name, const std::vector<std::pair<std::string, std::string>>& cells) {
    std::vector<std::size_t> places(cells.size(), unused);
    std::string columns;
    std::size_t count = 0;
    const auto choose = [&](std::string_view column) {
      const auto cell = std::ranges::find_if(cells, [&](const auto& each) { return each.first == column; });
      if (std::size_t& place = places.at(cell - cells.begin()); place == unused) {
        place = count++;
        columns += cell->first + cell->second + " ";
      }
    };
    choose("file");
    if (const auto chosen = chosen_columns.find(name); chosen != chosen_columns.end()) {
      for (auto rest = chosen->second; !rest.empty(); rest = text::after(rest, " ")) choose(text::before(rest, " "));
    } else {
      for (const auto& cell : cells) choose(cell.first);
    }
    of_records_[kind] = {&table(std::string(name), columns), places};
  }

  [[nodiscard]] u64 at(u64 time) const { return time + offset_; }

  std::string_view path(u64 id) {
    const auto [entry, is_new] = paths_.try_emplace(std::min(id, format::max_names));
    if (is_new) entry->second = in_->names.joined(id);
    return entry->second;
  }

  void add_run(const stream::kernel_run& run) {
    const format::kernel it = run.timed != nullptr ? *run.timed : format::kernel();
    const auto timed = [&](u64 value) { return only_if(run.timed != nullptr, value); };
    if (std::exchange(described_call_, run.call) != run.call && run.call)
      described_ = describe_members(run.call->arguments());
    kernels_.add(file_, in_->facts.process.rank(), run.name, path(run.path), timed(at(it.start)), timed(it.duration),
                 timed(it.device), timed(it.stream), only_if(run.launch != 0, run.launch),
                 only_if(it.graph != 0, it.graph), timed(it.grid_x), timed(it.grid_y), timed(it.grid_z),
                 timed(it.block_x), timed(it.block_y), timed(it.block_z), timed(it.registers),
                 timed(it.static_shared_bytes + it.dynamic_shared_bytes),
                 run.call ? std::optional<std::string_view>(run.call->hash) : std::nullopt,
                 only_if<std::string_view>(run.call && !run.call->encoded_arguments.empty(), described_),
                 run.call && run.call->is_trial(), timed(run.own_ns));
  }

  void add_track(const stream::track& it) {
    const auto launch = it.launch != nullptr ? std::optional(it.launch->launch) : std::nullopt;
    const bool is_one = it.summed == 0;
    tracks_.add(file_, ++last_track_, it.kernel->name, launch, only_if(is_one, it.cta), only_if(is_one, it.warp),
                only_if(is_one, it.sm), at(it.start), it.cycles, it.lost, it.count());
    for (const auto& span : it.spans)
      probes_.add(last_track_, it.kernel->sites[span.site].name, at(it.time_at(span.start)), 1, span.cycles);
    for (std::size_t site = 0; it.spans.empty() && site < it.totals.size(); ++site)
      probes_.add(last_track_, it.kernel->sites[site].name, std::nullopt, it.totals[site].count,
                  it.totals[site].cycles);
  }

  batch_writer& table(const std::string& name, std::string_view columns) {
    return tables_.try_emplace(name, given_.out, name, columns).first->second;
  }

  job& given_;
  std::map<std::string, batch_writer> tables_;
  // By kind: its table, and the column of each of its cells.
  std::map<u64, std::pair<batch_writer*, std::vector<std::size_t>>> of_records_;
  // These join several kinds of record.
  batch_writer& kernels_ =
      table("kernels",
            "file rank name:text scope:text start_ns duration_ns device stream launch graph grid_x grid_y "
            "grid_z block_x block_y block_z registers shared_bytes compilation:text arguments:text trial:bool own_ns");
  batch_writer& tracks_ = table("tracks", "file track kernel:text launch cta warp sm start_ns cycles lost tracks");
  batch_writer& probes_ = table("probes", "track site:text start_ns count cycles");
  batch_writer& notices_ = table("notices", "kind:text path:text text:text");

  stream::context* in_ = nullptr;
  u64 file_ = 0, offset_ = 0, last_track_ = 0;
  std::string described_;
  stream::call_pointer described_call_;
  std::unordered_map<u64, std::string> paths_;
};

}  // namespace

void to_tables(job& given) {
  table_pass pass(given);
  for_each_recording(given.all.inputs, given.progress, std::bind_front(&table_pass::read, &pass));
  pass.finish();
}

}  // namespace kernlight::exporters
