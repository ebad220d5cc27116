#include "library/loaded_object.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace kernlight::detail {

#ifdef __aarch64__
constexpr unsigned call_slot = R_AARCH64_JUMP_SLOT, data_slot = R_AARCH64_GLOB_DAT, whole_address = R_AARCH64_ABS64;
#else
constexpr unsigned call_slot = R_X86_64_JUMP_SLOT, data_slot = R_X86_64_GLOB_DAT, whole_address = R_X86_64_64;
#endif

void loaded_object::for_each(const std::function<void(const loaded_object&)>& visit) {
  using visitor = const std::function<void(const loaded_object&)>*;
  visitor given = &visit;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*unused*/, void* data) {
        (**static_cast<visitor*>(data))(loaded_object(*info));
        return 0;
      },
      static_cast<void*>(&given));
}

bool loaded_object::holds(const void* address) const { return has(PT_LOAD, reinterpret_cast<ElfW(Addr)>(address)); }

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers
std::size_t loaded_object::redirect(std::span<const redirection> all) const {
  std::size_t count = 0;
  const auto* symbols = reinterpret_cast<const ElfW(Sym)*>(entry(DT_SYMTAB));
  const auto* texts = reinterpret_cast<const char*>(entry(DT_STRTAB));
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    if (!has(PT_LOAD, entry(table)) || !has(PT_LOAD, entry(DT_SYMTAB))) continue;
    for (const auto& each :
         std::span(reinterpret_cast<const ElfW(Rela)*>(entry(table)), entry(size) / sizeof(ElfW(Rela)))) {
      const auto type = ELF64_R_TYPE(each.r_info);
      if (type != call_slot && type != data_slot && (type != whole_address || each.r_addend != 0)) continue;
      const std::string_view name = texts + symbols[ELF64_R_SYM(each.r_info)].st_name;
      for (const redirection& to : all) {
        // If the real function is the program's own stub, it would come round to us again.
        if (name != to.name || to.real == nullptr || (name_.empty() && holds(to.real))) continue;
        store(base_ + each.r_offset, to.replacement);
        ++count;
      }
    }
  }
  return count;
}

// A sanitizer would object to the gaps between variables.
[[gnu::no_sanitize("address", "thread")]] void loaded_object::replace_pointers(std::span<const redirection> all,
                                                                               std::size_t most_bytes) const {
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0 || segment.p_memsz > most_bytes) continue;
    const ElfW(Addr) start = base_ + segment.p_vaddr;
    for (ElfW(Addr) slot = (start + 7) & ~ElfW(Addr){7}; slot + 8 <= start + segment.p_memsz; slot += 8) {
      const void* held = __atomic_load_n(reinterpret_cast<void**>(slot), __ATOMIC_RELAXED);
      for (const redirection& to : all) {
        if (held == to.real && held != nullptr && !has(PT_GNU_RELRO, slot)) store(slot, to.replacement);
      }
    }
  }
}

ElfW(Addr) loaded_object::entry(ElfW(Sxword) tag) const {
  for (const auto& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* each = reinterpret_cast<const ElfW(Dyn)*>(base_ + segment.p_vaddr); each->d_tag != DT_NULL;
         ++each) {
      if (each->d_tag == tag) return each->d_un.d_ptr;
    }
  }
  return 0;
}

bool loaded_object::has(ElfW(Word) type, ElfW(Addr) address) const {
  for (const auto& segment : segments_) {
    if (segment.p_type == type && address - (base_ + segment.p_vaddr) < segment.p_memsz) return true;
  }
  return false;
}

// The loader has made the pages read-only whose last byte lies in that segment.
void loaded_object::store(ElfW(Addr) slot, void* function) const {
  const auto page_bytes = static_cast<ElfW(Addr)>(getpagesize());
  auto* page = reinterpret_cast<void*>(slot & ~(page_bytes - 1));
  const bool is_protected = has(PT_GNU_RELRO, slot | (page_bytes - 1));
  if (is_protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(reinterpret_cast<void**>(slot), function, __ATOMIC_RELEASE);
  if (is_protected) mprotect(page, page_bytes, PROT_READ);
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace kernlight::detail
