#include "topics/memory/reader.hpp"
#include "topics/summary.hpp"

namespace kernlight::topics {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> memory_kinds = {{
    {"parameters", "parameters"},
    {"gradients", "gradients"},
    {"optimizer_state", "optimizer state"},
    {"activations", "activations"},
    {"temporaries", "temporaries"},
    {"other", "other"},
    {"earlier", "from before"},
    {"untraced", "not traced"},
}};

}  // namespace

std::string_view name_of(memory_kind kind) { return memory_kinds.at(static_cast<std::size_t>(kind)).first; }
std::string_view words_for(memory_kind kind) { return memory_kinds.at(static_cast<std::size_t>(kind)).second; }

std::optional<code::source_line> memory_place::source() const {
  return file.empty() ? std::nullopt : std::optional(code::source_line{file, line});
}

std::string memory_place::label() const {
  std::string text = what;
  const auto add = [&](std::string_view joint, std::string_view more) {
    text.append(text.empty() ? "" : joint).append(more);
  };
  if (is_backward) add(" in ", module.empty() ? "the backward pass" : "backward of " + module);
  if (!is_backward && !module.empty()) add(" in ", module);
  return code::at_line(text, file, line);
}

std::vector<std::pair<memory_kind, u64>> by_kind(const memory_parts& parts) {
  std::map<memory_kind, u64> sums;
  for (const memory_part& each : parts) sums[each.kind] += each.bytes;
  std::vector<std::pair<memory_kind, u64>> ranked(sums.begin(), sums.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.second; });
  return ranked;
}

memory::memory() = default;
memory::memory(memory&& other) noexcept = default;
memory& memory::operator=(memory&& other) noexcept = default;
memory::~memory() = default;

void memory::begin_file(const stream::step_plan& plan, stream::context& in) {
  reader_ = std::make_unique<memory_reader>(plan, in);
}

void memory::read(const format::step_mark& mark, stream::context& /*in*/) {
  reader_->add(stream::step_landmarks::of(mark));
}
void memory::read(const format::paced_step& step, stream::context& /*in*/) { reader_->add(step); }
void memory::read(const format::operator_call& call, stream::context& /*in*/) { reader_->add(call); }
void memory::read(const format::kernel& kernel, stream::context& /*in*/) { reader_->add(kernel); }
void memory::read(const format::pause& /*pause*/, stream::context& /*in*/) { reader_->note_pause(); }
void memory::read(const format::checkpoint& mark, stream::context& /*in*/) { reader_->add(mark); }
void memory::read(const format::memory_reading& reading, stream::context& /*in*/) { reader_->add(reading); }
void memory::read(const format::allocation& row, stream::context& /*in*/) { reader_->add(row); }
void memory::end_file(stream::context& /*in*/) { devices = std::exchange(reader_, nullptr)->finish(); }

void memory::merge(memory& part, const stream::placement& at) {
  for (device_memory& each : part.devices) devices.emplace_back(std::move(each)).file = at.number;
}

std::string memory::label(const summary& all, const device_memory& device) {
  return fmt::format("GPU {}{}", device.device, all.files.size() > 1 ? " of " + all.files[device.file].label() : "");
}

}  // namespace kernlight::topics
