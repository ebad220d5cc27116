// What a cubin says of its functions. It is an ELF file, with NVIDIA's own sections beside the usual ones.
#pragma once

#include <elf.h>

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kernlight::code {

struct bad_cubin : std::runtime_error {
  explicit bad_cubin(const std::string& why = "a cubin is cut or damaged") : std::runtime_error(why) {}
};

struct resources {
  std::uint32_t registers = 0;
  std::uint32_t local_bytes = 0;   // for each thread: spills, and arrays that were not kept in registers
  std::uint32_t shared_bytes = 0;  // static
};

// Borrows the bytes. Every member throws `bad_cubin` rather than read outside them.
class cubin {
 public:
  explicit cubin(std::string_view bytes);

  // Empty if there is none.
  [[nodiscard]] std::string_view section(std::string_view name) const;
  [[nodiscard]] bool has_section(std::string_view name) const;
  [[nodiscard]] std::optional<resources> resources_of(std::string_view function) const;
  // By an address of a linked file, such as a program for the host. Empty if it has no symbol.
  [[nodiscard]] std::string_view function_at(std::uint64_t place) const;

  // The functions that call a `chosen` one, directly or through others. Calls through pointers are not seen.
  [[nodiscard]] std::vector<std::string_view> callers_of(bool (*chosen)(std::string_view function)) const;

  // A place in the code: an offset into the section ".text." + `function`.
  struct address {
    std::string_view function;
    std::uint64_t offset = 0;
  };
  // What the loader would write at each offset of a section.
  [[nodiscard]] std::map<std::uint64_t, address> relocations_of(std::string_view section) const;

 private:
  [[nodiscard]] std::string_view bytes_of(const Elf64_Shdr& header) const;
  [[nodiscard]] std::string_view name_of(std::size_t section) const;
  [[nodiscard]] Elf64_Sym symbol(std::uint64_t index) const;

  std::string_view bytes_, section_names_, symbols_, symbol_names_;
  std::vector<Elf64_Shdr> sections_;
};

// Empty if the cubin is damaged or lacks the function.
std::string_view machine_code(std::string_view bytes, const std::string& function);

}  // namespace kernlight::code
