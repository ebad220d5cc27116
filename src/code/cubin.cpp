#include "code/cubin.hpp"

#include <array>
#include <cstring>
#include <set>

#include "code/occupancy.hpp"

namespace kernlight::code {
namespace {

template <class T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) throw bad_cubin();
  T read{};
  std::memcpy(&read, bytes.data() + offset, sizeof read);
  return read;
}

std::string_view text_at(std::string_view table, std::uint64_t offset) {
  if (offset >= table.size()) return {};
  table.remove_prefix(offset);
  return table.substr(0, table.find('\0'));
}

// An entry of .nv.info, as `cuobjdump -elf` shows them. One of the sized format has that many bytes after it.
struct info_entry {
  static constexpr std::uint8_t sized = 4, stack_size = 0x12, register_count = 0x2f;
  std::uint8_t format, attribute;
  std::uint16_t size;
};

}  // namespace

cubin::cubin(std::string_view bytes) : bytes_(bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!bytes.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) throw bad_cubin();
  // Counts that do not fit the file's header stand in the first section's.
  const auto first = read_at<Elf64_Shdr>(bytes, header.e_shoff);
  const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
  const std::uint64_t names = header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link;
  for (std::uint64_t at = 0; at < count; ++at) {
    sections_.push_back(read_at<Elf64_Shdr>(bytes, header.e_shoff + at * sizeof(Elf64_Shdr)));
  }
  if (names >= count) throw bad_cubin();
  section_names_ = bytes_of(sections_[names]);
  symbols_ = section(".symtab");
  symbol_names_ = section(".strtab");
}

std::string_view cubin::bytes_of(const Elf64_Shdr& header) const {
  if (header.sh_type == SHT_NOBITS) return {};
  if (header.sh_offset > bytes_.size() || header.sh_size > bytes_.size() - header.sh_offset) throw bad_cubin();
  return bytes_.substr(header.sh_offset, header.sh_size);
}

std::string_view cubin::name_of(std::size_t section) const {
  return section < sections_.size() ? text_at(section_names_, sections_[section].sh_name) : "";
}

Elf64_Sym cubin::symbol(std::uint64_t index) const { return read_at<Elf64_Sym>(symbols_, index * sizeof(Elf64_Sym)); }

std::string_view cubin::section(std::string_view name) const {
  for (std::size_t at = 0; at < sections_.size(); ++at) {
    if (name_of(at) == name) return bytes_of(sections_[at]);
  }
  return {};
}

bool cubin::has_section(std::string_view name) const {
  return std::any_of(sections_.begin(), sections_.end(),
                     [&](const Elf64_Shdr& each) { return text_at(section_names_, each.sh_name) == name; });
}

std::string_view cubin::function_at(std::uint64_t place) const {
  for (std::size_t at = 0; at < symbols_.size() / sizeof(Elf64_Sym); ++at) {
    const Elf64_Sym each = symbol(at);
    if (ELF64_ST_TYPE(each.st_info) == STT_FUNC && place - each.st_value < each.st_size)
      return text_at(symbol_names_, each.st_name);
  }
  return {};
}

std::optional<resources> cubin::resources_of(std::string_view function) const {
  const std::string_view info = section(".nv.info");
  resources found;
  for (std::size_t at = 0; at < info.size();) {
    const auto entry = read_at<info_entry>(info, at);
    const std::size_t body = at + sizeof entry;
    at = body + (entry.format == info_entry::sized ? entry.size : 0);
    if (entry.attribute != info_entry::register_count && entry.attribute != info_entry::stack_size) continue;
    if (text_at(symbol_names_, symbol(read_at<std::uint32_t>(info, body)).st_name) != function) continue;
    (entry.attribute == info_entry::register_count ? found.registers : found.local_bytes) =
        read_at<std::uint32_t>(info, body + sizeof(std::uint32_t));
  }
  for (std::size_t at = 0; at < sections_.size(); ++at) {
    if (name_of(at) != ".nv.shared." + std::string(function)) continue;
    // From sm_90 on, the section begins with what the system reserves.
    const std::uint64_t reserved = has_section(".nv.shared.reserved.0") ? sm_limits::reserved_from_sm_80 : 0;
    found.shared_bytes = static_cast<std::uint32_t>(sections_[at].sh_size - std::min(sections_[at].sh_size, reserved));
  }
  return found.registers == 0 ? std::nullopt : std::optional(found);
}

// The section has lists of pairs, each headed by (0, -N). List 1 pairs the symbols of callers and callees.
std::vector<std::string_view> cubin::callers_of(bool (*chosen)(std::string_view function)) const {
  const auto name = [&](std::uint32_t index) { return text_at(symbol_names_, symbol(index).st_name); };
  const std::string_view graph = section(".nv.callgraph");
  std::multimap<std::uint32_t, std::uint32_t> callers;
  std::vector<std::uint32_t> reached;
  for (std::size_t at = 8; at < graph.size(); at += 8) {
    const auto [caller, callee] = read_at<std::array<std::uint32_t, 2>>(graph, at);
    if (caller == 0) break;
    callers.emplace(callee, caller);
    if (chosen(name(callee))) reached.push_back(callee);
  }
  std::set<std::string_view> found;
  while (!reached.empty()) {
    const auto [first, last] = callers.equal_range(reached.back());
    reached.pop_back();
    for (auto each = first; each != last; ++each) {
      if (found.insert(name(each->second)).second) reached.push_back(each->second);
    }
  }
  return {found.begin(), found.end()};
}

std::map<std::uint64_t, cubin::address> cubin::relocations_of(std::string_view name) const {
  constexpr std::string_view code_prefix = ".text.";
  std::map<std::uint64_t, address> all;
  const auto add = [&](std::uint64_t offset, std::uint64_t info, std::uint64_t addend) {
    const Elf64_Sym target = symbol(ELF64_R_SYM(info));
    const std::string_view holder = name_of(target.st_shndx);
    if (holder.starts_with(code_prefix)) all[offset] = {holder.substr(code_prefix.size()), target.st_value + addend};
  };
  const std::string_view with_addends = section(".rela" + std::string(name));
  for (std::size_t at = 0; at < with_addends.size(); at += sizeof(Elf64_Rela)) {
    const auto entry = read_at<Elf64_Rela>(with_addends, at);
    add(entry.r_offset, entry.r_info, static_cast<std::uint64_t>(entry.r_addend));
  }
  const std::string_view in_place = section(".rel" + std::string(name)), patched = section(name);
  for (std::size_t at = 0; at < in_place.size(); at += sizeof(Elf64_Rel)) {
    const auto entry = read_at<Elf64_Rel>(in_place, at);
    add(entry.r_offset, entry.r_info, read_at<std::uint64_t>(patched, entry.r_offset));
  }
  return all;
}

std::string_view machine_code(std::string_view bytes, const std::string& function) try {
  return cubin(bytes).section(".text." + function);
} catch (const bad_cubin&) {
  return {};
}

}  // namespace kernlight::code
