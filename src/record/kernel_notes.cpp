#include "record/kernel_notes.hpp"

#include "record/losses.hpp"
#include "record/names.hpp"

namespace kernlight::record {
namespace {

// Bounds the memory when the disk is slower than the compiler.
constexpr std::size_t most_waiting_bytes = 256U << 20;
std::atomic<std::size_t> waiting_bytes = 0;
std::atomic<u64> last_tuning = 0;

std::size_t size_of(const std::vector<artifact_facts>& artifacts) {
  std::size_t bytes = 0;
  for (const artifact_facts& each : artifacts) bytes += each.bytes.size();
  return bytes;
}

void post_bounded(recorder& to, std::size_t bytes, std::function<void(collector&)> write) {
  if (waiting_bytes + bytes > most_waiting_bytes) return count_loss(loss::overflow);
  waiting_bytes += bytes;
  to.post([bytes, write = std::move(write)](collector& files) {
    waiting_bytes -= bytes;
    write(files);
  });
  to.wake();
}

void write_artifacts(sink& file, u32 owner, const std::vector<artifact_facts>& artifacts) {
  for (const artifact_facts& each : artifacts) {
    file.add_artifact({.owner = owner, .role = each.role, .path = each.path, .missing = each.missing}, each.bytes);
  }
}

}  // namespace

void add_compilation(recorder& to, compilation_facts facts) {
  const audience_id audience = current_audience;
  if (audience == 0) return;
  thread_state& thread = this_thread();
  const std::size_t bytes = size_of(facts.artifacts) + facts.facts.size();
  auto write = [audience, where = position_of(thread), time = now_ns(), thread = thread.shared_from_this(),
                facts = std::move(facts)](collector& files) {
    const u32 hash = names.intern(facts.hash);
    format::compilation made{time,
                             0,
                             names.intern(facts.name),
                             hash,
                             names.intern(facts.language),
                             names.intern(facts.backend),
                             names.intern(facts.variant),
                             facts.flags,
                             thread->id,
                             facts.duration,
                             facts.facts};
    for (sink* file : files.files_of(audience)) {
      const bool is_new = file->first_sight_of(hash);
      if (!is_new && (facts.flags & format::compilation::earlier) != 0) continue;
      made.path = file->path_of(where);
      file->introduce(*thread);
      file->add(made);
      if (is_new && file->keeps(options::source)) write_artifacts(*file, hash, facts.artifacts);
    }
  };
  post_bounded(to, bytes, std::move(write));
}

void add_tuning(recorder& to, tuning_facts facts) {
  const audience_id audience = current_audience;
  if (audience == 0) return;
  to.post([audience, id = ++last_tuning, time = now_ns(), facts = std::move(facts)](collector& files) {
    for (sink* file : files.files_of(audience)) {
      const std::string_view key = file->keeps(options::arguments) ? facts.key : std::string_view();
      for (const trial_facts& each : facts.trials) {
        const u32 name = names.intern(facts.name), hash = each.hash.empty() ? 0 : names.intern(each.hash);
        file->add(format::trial{id, time, name, hash, each.duration, each.flags, key, each.config});
      }
    }
  });
}

void add_tensors(recorder& to, kept_tensors kept) {
  const std::size_t bytes = size_of(kept.artifacts);
  post_bounded(to, bytes, [kept = std::move(kept)](collector& files) {
    for (const session_id session : kept.sessions) {
      if (sink* file = files.file_of(session)) write_artifacts(*file, names.intern(kept.owner), kept.artifacts);
    }
  });
}

}  // namespace kernlight::record
