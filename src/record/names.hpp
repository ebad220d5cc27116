#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "format/hash.hpp"
#include "format/limits.hpp"
#include "format/records.hpp"
#include "record/clock.hpp"
#include "sync/mutex.hpp"

namespace kernlight::record {

using format::name_role;

// The strings and paths of the process. A path is its parent's id and one more step; id 0 is the root.
//
// Entries are never changed or freed, so finding one takes no lock. Adding takes `mutex()`. A reader of an
// outgrown hash table misses, takes the lock, and finds the entry in the new one.
class name_table {
 public:
  struct entry {
    u64 key = 0;
    u32 id = 0, parent = 0, depth = 0;
    name_role role = name_role::text;
    std::string text;
  };

  name_table();

  // Past a limit it counts a loss and returns `parent`.
  [[gnu::noinline]] u32 intern(u32 parent, name_role role, std::string_view text) {
    text = text.substr(0, format::max_text_bytes);
    const u64 key = key_of(parent, role, text);
    if (const entry* found = find(key, parent, role, text)) [[likely]]
      return found->id;
    return add(key, parent, role, text);
  }
  u32 intern(std::string_view text) { return intern(0, name_role::text, text); }

  // Faster for a long text that keeps coming from one address. That is only a hint: another text may be there next.
  u32 intern_resident(const char* text) {
    auto& hint = by_address_[(reinterpret_cast<std::uintptr_t>(text) * 0x9e3779b97f4a7c15) >> (64 - address_bits)];
    if (const entry* last = hint.load(std::memory_order_acquire);
        last != nullptr && std::strcmp(text, last->text.c_str()) == 0) [[likely]]
      return last->id;
    const u32 id = intern(text);
    if (id != 0) hint.store(&(*this)[id], std::memory_order_release);
    return id;
  }

  // 0 if it has not been interned.
  [[nodiscard]] u32 id_of(u32 parent, name_role role, std::string_view text) const {
    text = text.substr(0, format::max_text_bytes);
    const entry* found = find(key_of(parent, role, text), parent, role, text);
    return found == nullptr ? 0 : found->id;
  }

  // For a text that may never come again. Only the first few thousand get a name, and the others 0.
  u32 intern_value(std::string_view text);

  // `id` must have come from `intern`.
  const entry& operator[](u32 id) const { return (*pages_[id / page_entries])[id % page_entries]; }

  [[nodiscard]] u32 common_ancestor(u32 a, u32 b) const;

  // Hangs the steps from `ancestor` down to `path` below `new_parent`.
  u32 graft(u32 new_parent, u32 ancestor, u32 path);

  sync::mutex& mutex() { return mutex_; }

 private:
  static constexpr std::size_t page_entries = 256, address_bits = 10;
  using slots = std::vector<std::atomic<const entry*>>;

  static u64 key_of(u32 parent, name_role role, std::string_view text) {
    return format::hash(text) + (u64{parent} * 4 + static_cast<u64>(role)) * 0x9e3779b97f4a7c15;
  }
  [[nodiscard]] const entry* find(u64 key, u32 parent, name_role role, std::string_view text) const {
    const slots& table = *slots_.load(std::memory_order_acquire);
    for (u64 at = key;; ++at) {
      const entry* each = table[at & (table.size() - 1)].load(std::memory_order_acquire);
      if (each == nullptr) return nullptr;
      if (each->key == key && each->parent == parent && each->role == role && each->text == text) return each;
    }
  }
  u32 add(u64 key, u32 parent, name_role role, std::string_view text) noexcept;
  static void place(slots& table, const entry& added);

  std::atomic<slots*> slots_;
  std::atomic<u64> value_bytes_ = 0;
  std::array<std::atomic<const entry*>, 1U << address_bits> by_address_{};
  std::array<std::unique_ptr<std::array<entry, page_entries>>, format::max_names / page_entries> pages_;
  sync::mutex mutex_;
  std::deque<slots> all_slots_ GUARDED_BY(mutex_);
  u32 count_ GUARDED_BY(mutex_) = 1;
  u64 bytes_ GUARDED_BY(mutex_) = 0;
};

// Never destroyed: other threads may record while the process exits.
extern name_table& names;

}  // namespace kernlight::record
