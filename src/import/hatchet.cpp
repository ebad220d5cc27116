// Proton's tree has sums only, so its scopes have no count and its kernels no single times.
#include <bit>
#include <charconv>

#include "format/metrics.hpp"
#include "import/importers.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {
namespace {

class hatchet_import {
 public:
  hatchet_import(json::text_stream& text, builder& out) : json_(text, 2 * format::max_path_depth), out_(out) {}

  void run() {
    out_.add(format::process{.writer = "Proton"});
    node root;
    try {
      bool is_first = true;
      json_.array([&] { std::exchange(is_first, false) ? read(root) : read_devices(); });
    } catch (const json::reader::fault& fault) {
      out_.add(format::note{fault.what(), format::note::gap});
    }
    for (const node& each : root.children) write(each, 0);
  }

 private:
  // A name follows the children, so nothing can be written until the tree is read.
  struct node {
    std::string name = "(unknown)";
    format::metric_map metrics;
    std::vector<node> children;
  };

  void read(node& into) {
    json_.object([&](std::string_view key) {
      if (key == "children") return json_.array([&] { read(into.children.emplace_back()); });
      if (key == "metrics") return read_metrics(into);
      if (key != "frame") return json_.skip();
      json_.object([&](std::string_view inner) { inner == "name" ? void(into.name = json_.scalar()) : json_.skip(); });
    });
  }

  void read_metrics(node& into) {
    format::metric_map metrics;
    json_.object([&](std::string_view key) {
      format::metric_value& value = metrics[std::string(key)];
      const bool is_text = json_.peek() == '"';
      const std::string_view spelled = json_.scalar();
      const auto reads_as = [&](auto number) {
        const auto [end, error] = std::from_chars(spelled.begin(), spelled.end(), number);
        value = number;
        return error == std::errc() && end == spelled.end();
      };
      if (is_text || !(reads_as(std::int64_t{}) || reads_as(0.0))) value = std::string(spelled);
    });
    into.metrics = std::move(metrics);
  }

  void read_devices() {
    json_.object([&](std::string_view /*vendor*/) {
      json_.object([&](std::string_view id) {
        format::device device{.id = text::whole_number(id).value_or(0) % format::max_devices};
        json_.object([&](std::string_view given) {
          const std::string key(given);
          const auto number = static_cast<u64>(json_.integer().value_or(0));
          if (key == "arch") std::tie(device.major, device.minor) = std::pair(number / 10, number % 10);
          if (key == "bus_width") device.memory_bus_bits = number;
          if (key == "clock_rate") device.clock_khz = number;
          if (key == "memory_clock_rate") device.memory_clock_khz = number;
          if (key == "num_sms") device.multiprocessors = number;
        });
        out_.add(device);
      });
    });
  }

  void write(const node& from, u64 parent) {
    format::metric_map rest = from.metrics;
    const auto take = [&](const char* name) -> u64 {
      const auto found = rest.extract(name);
      if (found.empty()) return 0;
      if (const auto* spelled = std::get_if<std::string>(&found.mapped()))
        return text::whole_number(*spelled).value_or(0);
      const double number = format::as_real(found.mapped());
      return number > 0 && number < 0x1p63 ? static_cast<u64>(number) : 0;
    };
    // Older versions of Proton spell them with capitals.
    const u64 count = take("count") + take("Count"), ns = take("time (ns)") + take("Time (ns)"),
              device = take("device_id");
    take("device_type");
    const bool is_step = count == 0 || !rest.empty() || !from.children.empty();
    const u64 path =
        is_step && from.name != "<captured_at>" ? out_.name(from.name, parent, format::name_role::state) : parent;
    if (count > 0) out_.add(format::kernel_total{path, out_.name(from.name), device, count, ns});
    for (const auto& [name, value] : rest) {
      format::metric metric{path, 0, out_.name(name), static_cast<format::value_type>(value.index())};
      metric.value = value.index() == 0   ? static_cast<u64>(std::get<0>(value))
                     : value.index() == 1 ? std::bit_cast<u64>(std::get<1>(value))
                                          : out_.name(std::get<2>(value));
      out_.add(metric);
    }
    for (const node& each : from.children) write(each, path);
  }

  json::reader json_;
  builder& out_;
};

}  // namespace

bool is_hatchet(std::string_view beginning) {
  const std::string_view key = text::quoted(beginning.substr(0, 4096));
  return text::trimmed(beginning).starts_with('[') && (key == "children" || key == "frame" || key == "metrics");
}

void import_hatchet(json::text_stream& text, builder& out) { hatchet_import(text, out).run(); }

}  // namespace kernlight::importers
