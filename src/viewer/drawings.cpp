#include "viewer/drawings.hpp"

#include <future>

#include "report/renderers.hpp"

namespace kernlight::viewer {
namespace {

using signature_tables = std::unordered_map<std::string, std::shared_ptr<topics::signature_table>>;

constexpr std::size_t most_rows = 3000, most_detailed = 200, most_with_code = 40;

signature_tables gather_signatures(const topics::summary& all, const std::vector<const topics::kernel_row*>& kernels) {
  signature_tables tables;
  for (const topics::kernel_row* row : kernels) tables[row->name] = std::make_shared<topics::signature_table>();
  for_each_run(all.inputs, "", {}, [&](const stream::kernel_run& run) {
    if (const auto table = tables.find(run.name); table != tables.end()) table->second->add(run);
  });
  return tables;
}

void write_kernels(text::json_writer& json, const topics::summary& all,
                   const std::vector<const topics::kernel_row*>& kernels, const signature_tables& signatures) {
  std::size_t room = 6U << 20, with_code = 0;
  for (const topics::kernel_row* row : kernels) {
    json.object(row->name, [&] {
      json.array("histogram", [&] {
        for (const auto& bin : row->durations.histogram(40))
          write_json(json, format::value::list{bin.first, bin.second});
      });
      const report::block table = topics::signatures::rows_of(signatures.at(row->name), {.all = all, .top = 12});
      write_json(json.key("signatures"), report::data_of(table.rows));
      if (with_code++ < most_with_code) json.object("code", [&] { write_code(json, all, row->name, room); });
    });
  }
}

}  // namespace

void write_page(std::FILE* out, const topics::summary& all, const time_window& window) {
  const auto kernels = all.of<topics::kernels>().select({.all = all, .top = most_detailed});
  auto signatures = std::async(std::launch::async, gather_signatures, std::cref(all), std::cref(kernels));
  const std::vector<course> courses = choose_courses(all);
  const std::vector<kept_step> kept = choose_kept_steps(courses);
  const topics::question asked{.all = all, .top = most_rows};
  report::write_page(out, describe(asked), [&](text::json_writer& json) {
    json.member("gpu_ns", all.of<topics::scopes>().whole().gpu_ns);
    json.member("launches", all.of<topics::scopes>().whole().kernels);
    json.member("window", window.given);
    write_steps(json, all, courses);
    json.object("timeline", [&] { write_timeline(json, all, courses, kept, window); });
    json.object("model", [&] { write_model(json, all, courses); });
    json.array("memory", [&] { write_live_memory(json, all, courses, kept); });
    json.object("ranks", [&] { write_rank_map(json, all); });
    json.object("warps", [&] { write_warps(json, all); });
    json.object("kernels", [&] { write_kernels(json, all, kernels, signatures.get()); });
  });
}

}  // namespace kernlight::viewer
