#include "generator_frames.hpp"

#include <map>
#include <unordered_map>

#include "sync/mutex.hpp"

namespace kernlight::python {
namespace {

using record::u64;

struct held_frame {
  frame opened;
  lane which;
  python_generator generator;
  u64 thread;
  std::optional<u64> above;   // the start of the thread's innermost frame as it opened. Nothing in a task
  PyObject* in_task;          // owned: the frame under which the tasks that it creates stand, or null
  bool is_left_over = false;  // its generator is gone, and it counts as its thread's
};

// Only the holder of the GIL changes it, and launches read it without the GIL.
struct frame_table {
  sync::mutex mutex;
  std::multimap<u64, held_frame> by_start GUARDED_BY(mutex);
  std::unordered_map<const void*, std::vector<held_frame*>> by_generator GUARDED_BY(mutex);
  std::vector<held_frame*> left_over GUARDED_BY(mutex);
  std::atomic<bool> has_left_over = false;
};
frame_table& table = *new frame_table;

std::array<PyObject*, 14> pass_through_names{};

python_generator calling_generator() {
  PyThreadState* thread = PyThreadState_Get();
  return in_generator(thread) ? generator_of_statement(thread, pass_through_names.data()) : python_generator{};
}

// It comes before the generator is closed, which then finds its `with` blocks among the left over.
PyObject* on_generator_gone(PyObject* key, PyObject* weak_reference) {
  Py_DECREF(weak_reference);
  return guarded<PyObject*>(nullptr, [&] {
    const sync::guard lock(table.mutex);
    if (const auto gone = table.by_generator.extract(PyLong_AsVoidPtr(key))) {
      for (held_frame* each : gone.mapped()) table.left_over.emplace_back(each)->is_left_over = true;
    }
    table.has_left_over = !table.left_over.empty();
    Py_RETURN_NONE;
  });
}

void watch(const python_generator& generator) {
  sync::guard lock(table.mutex);
  if (table.by_generator.contains(generator.key)) return;
  lock.unlock();  // an allocation may collect other generators
  static PyMethodDef definition = {"on_generator_gone", on_generator_gone, METH_O, nullptr};
  const nb::object key = nb::steal(PyLong_FromVoidPtr(const_cast<void*>(generator.key)));
  const nb::object callback = nb::steal(key.is_valid() ? PyCFunction_New(&definition, key.ptr()) : nullptr);
  if (!callback.is_valid() || PyWeakref_NewRef(generator.object, callback.ptr()) == nullptr) throw nb::python_error();
  lock.lock();
  table.by_generator[generator.key];
}

u64 start_of_innermost_on_thread() {
  const frame* innermost = runtime->scopes.top_frame(lane::scope);
  return innermost == nullptr ? 0 : innermost->start;
}

const held_frame* newest_of(const std::vector<held_frame*>& frames, auto&& is_wanted) {
  const auto found =
      std::find_if(frames.rbegin(), frames.rend(), [&](const held_frame* each) { return is_wanted(*each); });
  return found == frames.rend() ? nullptr : *found;
}

}  // namespace

nb::object prepare_generator_frames() {
  // Functions through which a `with` statement reaches a scope, or that drive a generator as its two halves.
  constexpr std::array names = {
      "__enter__",   "__exit__",   "__aenter__",  "__aexit__",  "enter_context",     "enter_async_context",
      "enter_scope", "exit_scope", "enter_state", "exit_state", "call_fixture_func", "_teardown_yield_fixture",
      "_multicall"};
  static_assert(names.size() + 1 == pass_through_names.size());
  std::transform(names.begin(), names.end(), pass_through_names.begin(), PyUnicode_InternFromString);
  pthread_atfork(nullptr, nullptr, [] { new (&table.mutex) sync::mutex; });  // a launch may have been reading
  nb::list all;
  for (const char* name : names) all.append(name);
  return nb::steal(PyFrozenSet_New(all.ptr()));
}

void read_generator_frames(PyThreadState* thread, lane which, record::python_frames& into) {
  if (!in_generator(thread) && !table.has_left_over.load(std::memory_order_relaxed)) return;
  const sync::guard lock(table.mutex);
  const held_frame* left = newest_of(
      table.left_over, [&](const held_frame& each) { return each.which == which && each.thread == thread->id; });
  if (left != nullptr && (!into.newest || into.newest->start < left->opened.start)) into.newest = left->opened;
  // Each generator that runs has put its item on this list.
  for (const _PyErr_StackItem* item = thread->exc_info; item != nullptr; item = item->previous_item) {
    const auto its = table.by_generator.find(item);
    if (its == table.by_generator.end()) continue;
    if (const held_frame* found = newest_of(its->second, [&](const held_frame& each) { return each.which == which; })) {
      into.of_generator = found->opened;
      return;
    }
  }
}

bool is_awaited(const frame& handed_down) {
  const sync::guard lock(table.mutex);
  const auto found = table.by_start.find(handed_down.start);
  if (found == table.by_start.end()) return false;
  const held_frame& held = found->second;
  return held.in_task != nullptr && !held.is_left_over && is_mid_step(held.generator.object) != 0;
}

bool enter_in_generator(lane which, record::owner_id owner, std::string_view name, record::metrics values,
                        record::u32 detail) {
  const python_generator generator = calling_generator();
  if (generator.object == nullptr) return false;
  const bool is_task = in_task();
  if (is_task && PyCoro_CheckExact(generator.object)) return false;
  watch(generator);
  has_generator_frames = true;
  runtime->scopes.read_task_frame = read_interleaved_frames;
  held_frame held{runtime->scopes.open(which, owner, name, values, detail),
                  which,
                  generator,
                  PyThreadState_Get()->id,
                  is_task ? std::nullopt : std::optional(start_of_innermost_on_thread()),
                  nullptr};
  if (is_task && PyAsyncGen_CheckExact(generator.object)) held.in_task = hand_down(which, held.opened).release().ptr();
  const sync::guard lock(table.mutex);
  table.by_generator[generator.key].push_back(&table.by_start.emplace(held.opened.start, held)->second);
  return true;
}

std::optional<frame> find_in_generator(among where, lane which, record::owner_id owner) {
  if (!has_generator_frames) return std::nullopt;
  const auto is_wanted = [&](const held_frame& each) { return each.which == which && each.opened.owner == owner; };
  const void* key = where == among::own_generator ? calling_generator().key : nullptr;
  if (where == among::own_generator && key == nullptr) return std::nullopt;
  const sync::guard lock(table.mutex);
  if (key == nullptr) {
    for (auto each = table.by_start.rbegin(); each != table.by_start.rend(); ++each) {
      if (is_wanted(each->second)) return each->second.opened;
    }
    return std::nullopt;
  }
  const auto its = table.by_generator.find(key);
  const held_frame* found = its != table.by_generator.end() ? newest_of(its->second, is_wanted)
                                                            : newest_of(table.left_over, [&](const held_frame& each) {
                                                                return each.generator.key == key && is_wanted(each);
                                                              });
  return found == nullptr ? std::nullopt : std::optional(found->opened);
}

void exit_generator_frame(const frame& opened, record::metrics values) {
  sync::guard lock(table.mutex);
  auto entry = table.by_start.lower_bound(opened.start);
  while (entry->second.opened.owner != opened.owner) ++entry;
  const held_frame held = entry->second;
  std::erase(held.is_left_over ? table.left_over : table.by_generator[held.generator.key], &entry->second);
  table.has_left_over = !table.left_over.empty();
  const bool is_newest = table.by_start.erase(entry) == table.by_start.end();
  lock.unlock();
  runtime->scopes.close(
      held.opened, values,
      is_newest && held.thread == PyThreadState_Get()->id && held.above == start_of_innermost_on_thread());
  if (const nb::object node = nb::steal(held.in_task); node.is_valid())
    exit_task_frame(*reinterpret_cast<task_frame*>(node.ptr()), {});
}

}  // namespace kernlight::python
