// Gloo's backend has no `record_param_comms`, and its ranges name no group. So the calls among its own functions are
// redirected. An argument of a class type travels by its address.
#include "library/torch_gloo.hpp"

#include <dlfcn.h>

#include "library/loaded_object.hpp"
#include "record/collectives.hpp"
#include "record/losses.hpp"
#include "record/position.hpp"
#include "torch/collectives.hpp"

namespace kernlight::detail {
namespace {

using format::collective_call;
using format::collective_kind;
using record::u64;
using torch::abi::backend;
using tensor_list = std::vector<const void*>;
using work_pointer = const void*;

// Its destructor has it returned in memory, as c10::intrusive_ptr is. Processors differ in where that address goes.
struct returned_work {
  ~returned_work() {}  // NOLINT(modernize-use-equals-default)
  work_pointer pointer;
};

struct {
  std::uint32_t (*next_tag)(backend*);
  void (*make_work)(void*, void*, std::vector<tensor_list>*, std::uint8_t, u64, std::int64_t, const char*,
                    const std::optional<tensor_list>&);
  void (*enqueue)(backend*, work_pointer*);
  void (*execute)(const work_pointer&);
  void (*finish)(void*);
  void (*fail)(void*, const void*);
  returned_work (*send)(backend*, tensor_list&, int, int);
  decltype(send) receive;
  bool (*wait_for_send)(void*, std::int64_t);
  decltype(wait_for_send) wait_for_receive;
  const std::vector<u64>& (*ranks_of)(const backend*);
} gloo{};

// A caller takes a tag, makes the work, and queues it. Another thread executes it.
struct gloo_thread {
  std::uint32_t tag = 0;
  collective_kind kind = collective_kind::unknown;
  collective_call call;
  u64 executing_since = 0;
};
constinit thread_local gloo_thread in_gloo;

void if_recording(auto&& body) noexcept try {
  if (record::current_audience.load(std::memory_order_relaxed) != 0) body();
} catch (const std::exception&) {
  record::count_loss(record::loss::memory);
}

void begin_work(collective_call call, collective_kind kind, const backend& group, work_pointer work, u64 ticks) {
  if (kind == collective_kind::unknown || group.size < 2) return;
  call.name = record::names.intern(name_of(kind));
  call.group = record::names.intern(group.name);
  call.description = record::names.intern(group.description);
  call.ranks = static_cast<u64>(group.size);
  call.member_plus_one = static_cast<u64>(group.rank) + 1;
  call.bytes = kind == collective_kind::scatter ? call.bytes * call.ranks : whole_bytes(kind, call.bytes, call.ranks);
  call.flags |= collective_call::on_host;
  if (const std::vector<u64>& all = gloo.ranks_of(&group); all.size() == call.ranks) call.set_members(all);
  record::begin_host_collective(call, work, ticks);
}

// Tags are equal on all ranks. The works' own numbers are not, because they count sends too.
std::uint32_t on_next_tag(backend* group) { return in_gloo.tag = gloo.next_tag(group); }

void on_make_work(void* work, void* context, std::vector<tensor_list>* outputs, std::uint8_t type, u64 number,
                  std::int64_t timeout, const char* title, const std::optional<tensor_list>& inputs) {
  in_gloo.kind = collective_kind::unknown;
  if_recording([&] {
    in_gloo.kind = format::collective_named(title != nullptr ? title : "");
    in_gloo.call = {};
    const bool by_output = in_gloo.kind == collective_kind::scatter && !outputs->empty();
    if (!by_output && !inputs) return;
    for (const void* each : by_output ? outputs->front() : *inputs) torch::add_tensor(in_gloo.call, each);
  });
  gloo.make_work(work, context, outputs, type, number, timeout, title, inputs);
}

void on_enqueue(backend* group, work_pointer* work) {
  in_gloo.call.sequence = u64{in_gloo.tag} + 1;
  const collective_kind kind = std::exchange(in_gloo.kind, collective_kind::unknown);
  if_recording([&] { begin_work(in_gloo.call, kind, *group, *work, record::now_ticks()); });
  gloo.enqueue(group, work);
}

void on_execute(const work_pointer& work) {
  in_gloo.executing_since = record::now_ticks();
  gloo.execute(work);
}

void on_finish(void* work) {
  record::end_host_collective(work, in_gloo.executing_since, false);
  gloo.finish(work);
}

void on_fail(void* work, const void* error) {
  record::end_host_collective(work, in_gloo.executing_since, true);
  gloo.fail(work, error);
}

template <collective_kind Kind>
returned_work on_message(backend* group, tensor_list& tensors, int peer, int tag) {
  const u64 ticks = record::now_ticks();
  returned_work work = (Kind == collective_kind::send ? gloo.send : gloo.receive)(group, tensors, peer, tag);
  collective_call call{.peer_plus_one = static_cast<u64>(peer) + 1, .flags = collective_call::counted};
  call.sequence = record::count_message(reinterpret_cast<std::uintptr_t>(group), Kind, call.peer_plus_one);
  if_recording([&] {
    for (const void* each : tensors) torch::add_tensor(call, each);
    begin_work(call, Kind, *group, work.pointer, ticks);
  });
  return work;
}

template <collective_kind Kind>
bool on_wait(void* work, std::int64_t timeout) try {
  const bool is_done = (Kind == collective_kind::send ? gloo.wait_for_send : gloo.wait_for_receive)(work, timeout);
  record::end_host_collective(work, 0, !is_done);
  return is_done;
} catch (...) {
  record::end_host_collective(work, 0, true);
  throw;
}

}  // namespace

bool watch_torch_gloo() {
  using enum collective_kind;
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr || gloo.ranks_of != nullptr) return true;
  gloo.ranks_of =
      reinterpret_cast<decltype(gloo.ranks_of)>(dlsym(library, "_ZNK4c10d16ProcessGroupGloo10groupRanksEv"));
  if (gloo.ranks_of == nullptr) return true;
  const auto find = [&]<class Function>(Function*& real, Function* replacement, const char* symbol) {
    real = reinterpret_cast<Function*>(dlsym(library, symbol));
    return loaded_object::redirection{symbol, reinterpret_cast<void*>(real), reinterpret_cast<void*>(replacement)};
  };
  const std::array all = {
      find(gloo.next_tag, on_next_tag, "_ZN4c10d16ProcessGroupGloo7nextTagEv"),
      find(gloo.make_work, on_make_work,
           "_ZN4c10d16ProcessGroupGloo9AsyncWorkC2ESt10shared_ptrIN4gloo7ContextEESt6vectorIS6_IN2at6TensorESaIS8_EESaI"
           "SA_EENS_6OpTypeEmNSt6chrono8durationIlSt5ratioILl1ELl1000EEEEPKcRKSt8optionalISA_E"),
      find(gloo.enqueue, on_enqueue,
           "_ZN4c10d16ProcessGroupGloo7enqueueEN3c1013intrusive_ptrINS0_9AsyncWorkENS1_6detail34intrusive_target_"
           "default_null_typeIS3_EEEE"),
      find(gloo.execute, on_execute,
           "_ZN4c10d16ProcessGroupGloo9AsyncWork7executeERKN3c1013intrusive_ptrIS1_NS2_6detail34intrusive_target_"
           "default_null_typeIS1_EEEE"),
      find(gloo.finish, on_finish, "_ZN4c10d16ProcessGroupGloo9AsyncWork14finishWorkGlooEv"),
      find(gloo.fail, on_fail,
           "_ZN4c10d16ProcessGroupGloo9AsyncWork19finishWorkGlooErrorERKNSt15__exception_ptr13exception_ptrE"),
      find(gloo.send, on_message<send>, "_ZN4c10d16ProcessGroupGloo4sendERSt6vectorIN2at6TensorESaIS3_EEii"),
      find(gloo.receive, on_message<receive>, "_ZN4c10d16ProcessGroupGloo4recvERSt6vectorIN2at6TensorESaIS3_EEii"),
      find(gloo.wait_for_send, on_wait<send>,
           "_ZN4c10d16ProcessGroupGloo8SendWork4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"),
      find(gloo.wait_for_receive, on_wait<receive>,
           "_ZN4c10d16ProcessGroupGloo8RecvWork4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE")};
  if (std::ranges::count(all, nullptr, &loaded_object::redirection::real) > 0) return false;
  std::size_t redirected = 0;
  loaded_object::for_each([&](const loaded_object& each) {
    if (each.name().ends_with("/libtorch_cpu.so") || each.name().ends_with("/libtorch_cuda.so"))
      redirected += each.redirect(all);
  });
  return redirected >= all.size();
}

}  // namespace kernlight::detail
