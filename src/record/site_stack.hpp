// What a thread knows of its sites. Only the thread itself touches this. See sites.hpp.
#pragma once

#include <vector>

#include "format/records.hpp"
#include "record/frame.hpp"

namespace kernlight::record {

// An operator, module, range or node of autograd that has begun.
struct open_call {
  const void* key = nullptr;  // whatever its end will be known by
  u64 start = 0;
  python_place caller;  // of the innermost module, where a search for the user's line can stop
  u32 site = 0;
  u32 inner = 0;   // the parent of the sites within it. That is `site`, but for a range
  u32 inputs = 0;  // or a module's label
  audience_id audience = 0;
  format::name_role role = format::name_role::op;
  bool gives_lines = false;  // what is called within it is the program's doing, and gets a line
  bool is_pending = false;   // a node of autograd whose forward operator is not known yet
};

// Finds a site by its parent and a number that stands for its last step, without reading that step's text.
//
// A program repeats itself, so each entry remembers which was asked for after it, and that one is fetched ahead.
class site_cache {
 public:
  struct entry {
    u64 key = 0;
    u32 parent = 0, site = 0;
    u32 next = 0;
    u32 facts = 0;  // for whoever adds it
  };

  // An entry stays valid until the next `add`.
  const entry* find(u32 parent, u64 key) {
    if (entries_.empty()) [[unlikely]]
      return nullptr;
    u32& expected = entries_[last_].next;
    if (entries_[expected].key != key || entries_[expected].parent != parent) [[unlikely]] {
      const u32 found = slot_of(parent, key);
      if (found == 0) return nullptr;
      expected = found;
    }
    const entry& found = entries_[last_ = expected];
    __builtin_prefetch(&entries_[found.next]);
    return &found;
  }

  // `key` is not 0.
  const entry& add(u32 parent, u64 key, u32 site, u32 facts = 0) {
    if (entries_.empty() || entries_.size() >= most_entries) {
      slots_.assign(256, 0);
      entries_.assign(1, {});
      last_ = 0;
    }
    if (entries_.size() >= slots_.size() / 2) {
      slots_ = std::vector<u32>(slots_.size() * 2);
      for (u32 at = 1; at < entries_.size(); ++at) slot_of(entries_[at].parent, entries_[at].key) = at;
    }
    const auto at = static_cast<u32>(entries_.size());
    entries_.push_back({key, parent, site, 0, facts});
    slot_of(parent, key) = entries_[last_].next = at;
    return entries_[last_ = at];
  }

 private:
  static constexpr std::size_t most_entries = 1U << 18;

  u32& slot_of(u32 parent, u64 key) {
    for (u64 at = ((key + parent * 0x9e3779b1ULL) * 0x9e3779b97f4a7c15) >> 40;; ++at) {
      u32& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || (entries_[slot].key == key && entries_[slot].parent == parent)) return slot;
    }
  }

  std::vector<entry> entries_;  // the first matches nothing
  std::vector<u32> slots_;
  u32 last_ = 0;
};

struct site_stack {
  std::vector<open_call> calls;
  site_cache cache;
  u32 compiling = 0;  // how many such waits are open. Others within them are left out
  u32 tracing = 0;    // those among them in which operators are traced, and do not run
};

}  // namespace kernlight::record
