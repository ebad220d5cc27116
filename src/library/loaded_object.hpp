// Changes which function a loaded program or library calls.
#pragma once

#include <link.h>

#include <functional>
#include <span>
#include <string_view>

namespace kernlight::detail {

class loaded_object {
 public:
  static void for_each(const std::function<void(const loaded_object&)>& visit);

  // Empty for the program itself.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool holds(const void* address) const;

  struct redirection {
    std::string_view name;
    void *real, *replacement;
  };
  // Where it refers to these by name, in virtual tables too. Another thread must not be loading it. Returns in how many
  // places.
  std::size_t redirect(std::span<const redirection> all) const;
  // Where it keeps their addresses in variables, unless those take more than `most_bytes`.
  void replace_pointers(std::span<const redirection> all, std::size_t most_bytes) const;

 private:
  explicit loaded_object(const dl_phdr_info& info)
      : name_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] ElfW(Addr) entry(ElfW(Sxword) tag) const;
  [[nodiscard]] bool has(ElfW(Word) type, ElfW(Addr) address) const;
  void store(ElfW(Addr) slot, void* function) const;

  std::string_view name_;
  ElfW(Addr) base_;
  std::span<const ElfW(Phdr)> segments_;
};

}  // namespace kernlight::detail
