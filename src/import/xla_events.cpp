#include "import/xla_events.hpp"

#include "format/hash.hpp"
#include "text/scan.hpp"

namespace kernlight::importers {

[[gnu::noinline]] bool xla_arguments::read(std::string_view key, json::reader& json) {
  using enum format::operation;
  if (key == "kernel_details" || key == "memcpy_details" || key == "memset_details") {
    operation = key[0] == 'k' ? kernel : key[3] == 'c' ? copy : memset;
    details.assign(" ").append(json.scalar());
  } else if (key == "hlo_op" || key == "hlo_module") {
    std::string& into = key == "hlo_op" ? op : module;
    into = json.scalar();
  } else if (key == "device_id" || key == "step_num") {
    (key == "device_id" ? names_device : is_step) = true;
    json.skip();
  } else {
    return false;
  }
  return is_set = true;
}

u64 xla_arguments::hash() const { return format::hash(details) + 3 * format::hash(module) + 5 * format::hash(op); }

// Such as "regs:40 static_shared:0 grid:1024,1,1", or "kind_src:pinned kind_dst:device size:4096 async:1".
void xla_arguments::describe(foreign_trace::shape& shape) const {
  const auto word = [&](std::string_view key) { return text::before(text::after(details, key), " "); };
  const auto number = [&](std::string_view key, unsigned place = 0) {
    std::string_view list = word(key);
    for (; place > 0; --place) list = text::after(list, ",");
    return text::leading_number(list).value_or(0);
  };
  if (auto& it = shape.kernel) {
    it->grid_x = number(" grid:"), it->grid_y = number(" grid:", 1), it->grid_z = number(" grid:", 2);
    it->block_x = number(" block:"), it->block_y = number(" block:", 1), it->block_z = number(" block:", 2);
    it->registers = number(" regs:"), it->local_bytes = number(" private_mem:");
    it->static_shared_bytes = number(" static_shared:") + number(" group_mem:");
    it->dynamic_shared_bytes = number(" dynamic_shared:");
    return;
  }
  format::transfer& it = shape.transfer;
  const bool is_copy = it.operation == format::operation::copy;
  it.source = memory_named(word(" kind_src:"));
  it.destination = memory_named(word(is_copy ? " kind_dst:" : " kind:"));
  it.bytes = number(is_copy ? " size:" : " num_bytes:");
  if (word(" async:") == "0") it.flags |= format::transfer::blocking;
}

std::optional<u64> device_named(std::string_view process) {
  return text::leading_number(text::after(process, "/device:GPU:"));
}

format::memory memory_named(std::string_view name) {
  constexpr std::array<std::string_view, 7> words = {"unknown", "ageable", "inned", "evice", "rray", "anaged", "peer"};
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (name.find(words[at]) != std::string_view::npos) return static_cast<format::memory>(at);
  }
  return format::memory::unknown;
}

u64 site_of_xla(const xla_arguments& given, std::string_view name, builder& out) {
  using format::name_role;
  if (given.op.empty()) return 0;
  u64 site = given.module.empty() ? 0 : out.name(given.module, 0, name_role::module);
  std::string path;
  for (auto rest = name.substr(0, 1024); !rest.empty(); rest = text::after(rest, "/")) {
    const std::string_view step = text::before(rest, "/");
    const std::size_t open = step.rfind('(');
    const bool is_primitive = open == std::string_view::npos && step.size() == rest.size();
    const std::string scope(text::before(step.substr(open + 1), ")"));
    if (is_primitive || scope.empty() || text::has_any(step, "jit(")) continue;
    path.append(path.empty() ? "" : ".").append(scope);
    site = out.name(std::string(scope).append(" ").append(path), site, name_role::module);
  }
  if (text::has_any(name, "transpose(")) site = out.name("transpose", site, name_role::backward);
  return out.name(given.op, site, name_role::op);
}

}  // namespace kernlight::importers
