#include "code/line_table.hpp"

#include <cstring>
#include <functional>

namespace kernlight::code {
namespace {

using std::uint64_t;

class dwarf_cursor {
 public:
  explicit dwarf_cursor(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] const char* at() const { return rest_.data(); }
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) throw bad_cubin();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <class T>
  T fixed() {
    T number{};
    std::memcpy(&number, take(sizeof number).begin(), sizeof number);
    return number;
  }
  uint64_t varint(bool is_signed = false) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64;) {
      const auto byte = fixed<std::uint8_t>();
      number |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if (byte < 0x80) return is_signed && shift < 64 && (byte & 0x40) != 0 ? number | ~uint64_t{0} << shift : number;
    }
    return number;
  }
  std::string_view text() {
    const std::string_view taken = take(rest_.find('\0'));
    take(1);
    return taken;
  }

 private:
  std::string_view rest_;
};

// Runs the line program of one unit.
class line_program {
 public:
  line_program(dwarf_cursor unit, const std::function<std::optional<uint64_t>(const char*)>& relocate, line_table& out)
      : in_(unit), relocate_(relocate), out_(out) {}

  void run() {
    const auto version = in_.fixed<std::uint16_t>();
    if (version < 2 || version > 4) {
      throw bad_cubin("the cubin's line table has DWARF version " + std::to_string(version) +
                      ", and only 2 to 4 are read. Upgrade kernlight");
    }
    read_header(dwarf_cursor(in_.take(in_.fixed<std::uint32_t>())), version);
    while (!in_.done()) step(in_.fixed<std::uint8_t>());
  }

 private:
  enum opcode : std::uint8_t { extended, copy, advance_pc, advance_line, set_file, const_add_pc = 8, fixed_advance_pc };
  // The last is NVIDIA's. It names the row of the sequence, from 1, that is the call of the rows that follow.
  enum extended_opcode : std::uint8_t { end_sequence = 1, set_address = 2, inlined_call = 0x90 };
  struct row {
    uint64_t file = 1, line = 1, caller = 0;
  };

  void read_header(dwarf_cursor header, unsigned version) {
    instruction_bytes_ = header.fixed<std::uint8_t>();
    header.take(version >= 4 ? 2 : 1);
    line_base_ = header.fixed<std::int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a signed number
    line_range_ = header.fixed<std::uint8_t>();
    opcode_base_ = header.fixed<std::uint8_t>();
    if (line_range_ == 0 || opcode_base_ == 0) throw bad_cubin();
    operand_counts_ = header.take(opcode_base_ - 1);
    std::vector<std::string_view> folders{""};
    while (!folders.emplace_back(header.text()).empty()) {
    }
    for (std::string_view name = header.text(); !name.empty(); name = header.text()) {
      const uint64_t folder = header.varint();
      header.varint();  // its time
      header.varint();  // its size
      const bool whole = folder >= folders.size() || folders[folder].empty() || name.starts_with('/');
      files_.push_back((whole ? "" : std::string(folders[folder]) + "/") + std::string(name));
    }
  }

  void step(unsigned code) {
    if (code >= opcode_base_) {
      address_ += (code - opcode_base_) / line_range_ * instruction_bytes_;
      now_.line += static_cast<uint64_t>(line_base_ + static_cast<int>((code - opcode_base_) % line_range_));
      return emit();
    }
    switch (code) {
      case extended: return step_extended(dwarf_cursor(in_.take(in_.varint())));
      case copy: return emit();
      case advance_pc: address_ += in_.varint() * instruction_bytes_; return;
      case advance_line: now_.line += in_.varint(true); return;
      case set_file: now_.file = in_.varint(); return;
      case const_add_pc: address_ += (255 - opcode_base_) / line_range_ * instruction_bytes_; return;
      case fixed_advance_pc: address_ += in_.fixed<std::uint16_t>(); return;
      default:
        for (auto left = static_cast<unsigned char>(operand_counts_[code - 1]); left > 0; --left) in_.varint();
    }
  }

  void step_extended(dwarf_cursor operation) {
    const auto code = operation.fixed<std::uint8_t>();
    if (code == end_sequence) {
      now_ = {};
      rows_.clear();
      wanted_ = false;
    } else if (code == set_address) {
      const std::optional<uint64_t> offset = relocate_(operation.at());
      wanted_ = offset.has_value();
      address_ = offset.value_or(0);
    } else if (code == inlined_call) {
      now_.caller = operation.varint();
    }
  }

  void emit() {
    if (!wanted_) return;
    origin chain;
    for (const row* at = &now_; at != nullptr && chain.size() < deepest_origin;) {
      chain.push_back({at->file - 1 < files_.size() ? files_[at->file - 1] : "", at->line});
      at = at->caller - 1 < rows_.size() ? &rows_[at->caller - 1] : nullptr;
    }
    rows_.push_back(now_);
    out_[address_] = std::move(chain);
  }

  dwarf_cursor in_;
  const std::function<std::optional<uint64_t>(const char*)>& relocate_;
  line_table& out_;
  unsigned instruction_bytes_ = 1, line_range_ = 1, opcode_base_ = 1;
  int line_base_ = 0;
  std::string_view operand_counts_;
  std::vector<std::string> files_;
  uint64_t address_ = 0;
  bool wanted_ = false;
  row now_;
  std::vector<row> rows_;
};

}  // namespace

line_table read_line_table(const cubin& binary, std::string_view section, std::string_view function) {
  const std::string_view bytes = binary.section(section);
  const auto relocations = binary.relocations_of(section);
  const std::function relocate = [&](const char* place) -> std::optional<uint64_t> {
    const auto found = relocations.find(static_cast<uint64_t>(place - bytes.data()));
    if (found == relocations.end() || found->second.function != function) return std::nullopt;
    return found->second.offset;
  };
  line_table table;
  for (dwarf_cursor units(bytes); !units.done();) {
    line_program(dwarf_cursor(units.take(units.fixed<std::uint32_t>())), relocate, table).run();
  }
  return table;
}

const origin& origin_at(const line_table& table, uint64_t offset) {
  static const origin unknown;
  const auto after = table.upper_bound(offset);
  return after == table.begin() ? unknown : std::prev(after)->second;
}

}  // namespace kernlight::code
