// A table for each record that is `exported_as` one, with the columns that it declares.
#include "export/tables.hpp"

#include <bit>

#include "export/table_cells.hpp"
#include "stream/kernel_runs.hpp"
#include "stream/tracks.hpp"
#include "text/scan.hpp"
#include "topics/steps/listing.hpp"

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
    {"transfers", "name scope start_ns duration_ns bytes device stream launch operator module line backward step"},
    {"totals", "name scope device count duration_ns"},
    {"samples", "time_ns source name value"},
    {"compilations", "name hash scope time_ns duration_ns cache_hit registers spills options"},
    {"artifacts", "owner role bytes missing"},
    {"trials", "tuning name hash key config duration_ns winner"},
    {"stalls", "kernel cubin offset reason samples period start_ns duration_ns launch"},
    {"notes", "text is_gap"}};

template <class Record>
concept exported = requires { Record::exported_as; };

constexpr std::string_view kernel_columns =
    "file rank name:text scope:text start_ns duration_ns device stream launch graph grid_x grid_y grid_z block_x "
    "block_y block_z registers shared_bytes compilation:text arguments:text trial:bool own_ns short_name:text "
    "class:text inputs:text step operator:text module:text line:text backward:bool";
constexpr std::string_view step_columns =
    "file rank step start_ns duration_ns steady:bool compute_ns communication_ns copies_ns data_ns synchronization_ns "
    "garbage_collection_ns compilation_ns allocation_ns launching_ns other_ns";

class table_pass {
 public:
  table_pass(std::FILE* out, const table_choice& chosen) : out_(out), chosen_(chosen) {}

  // Without an offset, times count from the file's start.
  void read(stream::context& in, u64 file, std::optional<u64> offset, const stream::progress_callback& progress) {
    in_ = &in, file_ = file, offset_ = offset;
    for (auto& [name, each] : tables_) each.begin_file();
    if (tables_.size() == joined_tables) std::apply([&](auto... each) { (declare(each), ...); }, format::all_records{});
    if (std::ranges::none_of(tables_, [&](const auto& each) { return chosen_.has_table(each.first); })) return;
    const bool needs_steps = chosen_.has_column("step") || chosen_.has_table("steps");
    listed_ =
        needs_steps ? topics::list_steps(in.file, stream::find_steps(in.file)) : std::vector<topics::listed_step>();
    in.read(*this, progress);
    if (wants_kernels_ && !in.untimed().empty()) {
      stream::for_each_run({in.file}, "", {}, [&](const stream::kernel_run& run) {
        if (run.timed == nullptr) add_kernel({{run.launch, run.path}, run.name_id}, run.call, false);
      });
    }
    if (chosen_.has_table("steps")) add_steps();
    if (chosen_.has_table("tracks") || chosen_.has_table("probes"))
      for_each_track(in.file, "", [&](const stream::track& track) { add_track(track); });
  }

  void operator()(const format::kernel& kernel) {
    if (wants_kernels_) add_kernel(kernel, in_->calls[kernel.call], true);
  }

  template <exported Record>
  void operator()(const Record& record) {
    const auto& [table, places] = of_records_[Record::kind];
    if (table != nullptr) add_record(record, *table, places.data());
  }

  void finish(const std::vector<text::notice>& notices) {
    for (const text::notice& each : chosen_.has_table("notices") ? notices : std::vector<text::notice>())
      notices_.add(each.kind, only_if(!each.file.empty(), each.file), each.text);
    for (auto& [name, each] : tables_) each.flush();
  }

 private:
  static constexpr std::size_t unused = SIZE_MAX, joined_tables = 5, most_kinds = 64;

  [[gnu::noinline]] void add_record(const auto& record, batch_writer& table, const std::size_t* place) {
    cells_of(record, [&](const char* /*name*/, const auto& content) {
      if (const std::size_t at = *place++; at != unused) table.put(at, content);
    });
    table.end_row();
  }

  [[nodiscard]] auto name(u64 id) const {
    return known_text{id, [this, id] { return std::string_view(in_->names[id].text); }};
  }
  [[nodiscard]] auto path(u64 id) const {
    return known_text{id, [this, id] { return in_->names.joined(id); }};
  }
  [[nodiscard]] auto symbol(u64 id, auto spell) const {
    return known_text{id, [this, id, spell] { return std::string(spell(in_->symbol_of(id).name)); }};
  }

  template <class Column>
  auto content_of(const Column& column) {
    const auto& held = column.held();
    if constexpr (Column::type == column_type::number) return static_cast<u64>(held);
    if constexpr (Column::type == column_type::maybe) return only_if(held != 0, held);
    if constexpr (Column::type == column_type::real) return std::bit_cast<double>(held);
    if constexpr (Column::type == column_type::time) return at(held);
    if constexpr (Column::type == column_type::name) return name(held);
    if constexpr (Column::type == column_type::symbol) return symbol(held, std::identity());
    if constexpr (Column::type == column_type::path) return path(held);
    if constexpr (Column::type == column_type::text) return held;
    if constexpr (Column::type == column_type::value) return describe_members(format::decode(held));
  }

  template <class Record>
  void cells_of(const Record& record, auto&& cell) {
    if constexpr (requires { derive(record, *in_, cell); }) derive(record, *in_, cell);
    cell("file", file_);
    Record::columns(record, [&](const auto&... columns) { (cell(columns.name, content_of(columns)), ...); });
    if constexpr (requires { record.site; } && !std::is_same_v<Record, format::launch>) {
      cells_of_site(in_->sites[record.site], cell);
      if constexpr (std::is_base_of_v<format::gpu_work, Record>) {
        cell("step", step_at(in_->launched_at));
      } else if constexpr (requires { record.time; }) {
        cell("step", step_at(record.time));
      } else {
        cell("step", step_at(record.start));
      }
    }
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
    batch_writer& made = table(std::string(name), columns);
    if (chosen_.has_table(name)) of_records_.at(kind) = {&made, places};
  }

  [[nodiscard]] u64 at(u64 time) const { return time + offset_.value_or(0 - in_->facts.process.start); }

  [[nodiscard]] std::optional<u64> step_at(u64 time) const {
    const auto found = std::ranges::lower_bound(listed_, time, {}, &topics::listed_step::mark);
    return found != listed_.end() && time > found->after ? std::optional(found->index) : std::nullopt;
  }

  void add_kernel(const format::kernel& it, const stream::call_pointer& call, bool is_timed) {
    const auto timed = [&](u64 value) { return only_if(is_timed, value); };
    if (wants_arguments_ && call && std::exchange(described_call_, call) != call)
      described_ = describe_members(call->arguments());
    std::size_t next = 0;
    const auto put = [&](const auto&... cells) { (kernels_.put(next++, cells), ...); };
    put(file_, in_->facts.process.rank(), symbol(it.name, std::identity()), path(it.path), timed(at(it.start)),
        timed(it.duration), timed(it.device), timed(it.stream), only_if(it.launch != 0, it.launch),
        only_if(it.graph != 0, it.graph), timed(it.grid_x), timed(it.grid_y), timed(it.grid_z), timed(it.block_x),
        timed(it.block_y), timed(it.block_z), timed(it.registers),
        timed(it.static_shared_bytes + it.dynamic_shared_bytes),
        call ? std::optional<std::string_view>(call->hash) : std::nullopt,
        only_if<std::string_view>(call && !call->encoded_arguments.empty(), described_), call && call->is_trial(),
        timed(in_->own_ns), symbol(it.name, topics::short_name), symbol(it.name, topics::class_of),
        only_if(it.inputs != 0, name(it.inputs)), is_timed ? step_at(in_->launched_at) : std::nullopt);
    cells_of_site(in_->sites[it.site], [&](const char* /*name*/, const auto& cell) { put(cell); });
    kernels_.end_row();
  }

  void add_steps() {
    using enum topics::part;
    for (const topics::listed_step& it : listed_) {
      const topics::budget& ns = it.spent;
      const auto whole = [&](u64 value) { return only_if(it.start != 0, value); };
      steps_.add(file_, in_->facts.process.rank(), it.index, whole(at(it.start)), whole(ns.total()), it.is_steady,
                 ns[compute], ns[communication], ns[copies], ns[data], ns[synchronization], ns[garbage_collection],
                 ns[compilation], ns[allocation], ns[launching], ns[queued] + ns[recording] + ns[other]);
    }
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
    const auto is_wanted = [&](std::string_view column) { return chosen_.has_column(column); };
    return tables_.try_emplace(name, out_, name, columns, is_wanted).first->second;
  }

  std::FILE* out_;
  const table_choice& chosen_;
  const bool wants_kernels_ = chosen_.has_table("kernels"), wants_arguments_ = chosen_.has_column("arguments");
  std::map<std::string, batch_writer> tables_;
  // By kind: its table if that is wanted, and the column of each of its cells.
  std::array<std::pair<batch_writer*, std::vector<std::size_t>>, most_kinds> of_records_{};
  // These join several kinds of record.
  batch_writer &kernels_ = table("kernels", kernel_columns), &steps_ = table("steps", step_columns);
  batch_writer& tracks_ = table("tracks", "file track kernel:text launch cta warp sm start_ns cycles lost tracks");
  batch_writer& probes_ = table("probes", "track site:text start_ns count cycles");
  batch_writer& notices_ = table("notices", "kind:text path:text text:text");

  stream::context* in_ = nullptr;
  u64 file_ = 0, last_track_ = 0;
  std::optional<u64> offset_;
  std::vector<topics::listed_step> listed_;
  std::string described_;
  stream::call_pointer described_call_;
};

}  // namespace

void to_tables(job& given, const table_choice& chosen) {
  table_pass pass(given.out, chosen);
  for_each_recording(given.all.inputs, given.progress, [&](stream::context& in, const auto& progress) {
    const auto file = static_cast<u64>(&in.file - given.all.inputs.data());
    pass.read(in, file, given.all.of<topics::ranks>().offsets[file], progress);
  });
  pass.finish(given.notices);
}

std::vector<text::notice> file_to_tables(const stream::input& file, const table_choice& chosen, std::FILE* out) {
  table_pass pass(out, chosen);
  stream::context in(file);
  pass.read(in, 0, std::nullopt, {});
  pass.finish({});
  stream::overview part, whole;
  part.files = {std::move(in.facts)};
  whole.merge(part, file);
  whole.finish();
  return whole.notices();
}

}  // namespace kernlight::exporters
