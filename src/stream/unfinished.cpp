#include "stream/unfinished.hpp"

#include "stream/context.hpp"

namespace kernlight::stream {
namespace {

class unfinished_pass {
 public:
  explicit unfinished_pass(context& in) : in_(in) {}

  void operator()(const format::loss& /*loss*/) { has_lost_records_ = true; }
  void operator()(const format::note& note) { has_lost_records_ |= (note.flags & format::note::gap) != 0; }
  void operator()(const format::launch& launch) {
    if (launch.operation != format::operation::kernel && launch.operation != format::operation::graph) return;
    if ((launch.flags & format::launch::withdrawn) != 0) return void(waiting_.erase(launch.id));
    if (waiting_.size() >= most_waiting) {
      std::erase_if(waiting_, [&](const auto& each) { return is_overtaken(each.second.first); });
      if (waiting_.size() > most_waiting / 2)
        waiting_.erase(std::next(waiting_.begin(), most_waiting / 2), waiting_.end());
    }
    waiting_.emplace_hint(waiting_.end(), launch.id, std::pair(launch, in_.calls[launch.call]));
  }
  void operator()(const format::kernel& kernel) { answer(kernel); }
  void operator()(const format::transfer& transfer) {
    if (transfer.graph != 0) answer(transfer);
  }

  void finish(std::size_t file, std::vector<unfinished_launch>& all) {
    std::map<u64, u64> places;
    for (const auto& [id, held] : waiting_) {
      const format::launch& launch = held.first;
      // One key can stand for several default streams, as with green contexts and in older recordings.
      const bool must_have_a_record =
          !has_lost_records_ && launch.is_in_default_stream() && launch.operation == format::operation::kernel;
      if ((is_overtaken(launch) && !must_have_a_record) || places[launch.stream] == 100) continue;
      std::vector<std::string> path;
      for (u64 step = launch.path; step != 0; step = in_.names[step].parent)
        path.insert(path.begin(), in_.names[step].text);
      const auto known = streams_.find(launch.stream);
      all.push_back({file, launch.name == 0 ? "(a graph)" : in_.symbol_of(launch.name).name, path, held.second,
                     known == streams_.end() ? std::nullopt : known->second.id, launch.stream, places[launch.stream]++,
                     in_.end - std::min(in_.end, launch.time)});
    }
  }

 private:
  static constexpr std::size_t most_waiting = 1U << 19;

  struct stream {
    std::optional<u64> id;
    u64 latest_answered = 0;
  };

  void answer(const format::gpu_work& work) {
    const auto answered = waiting_.extract(work.launch);
    if (answered.empty() || answered.mapped().first.stream == 0) return;
    stream& its = streams_[answered.mapped().first.stream];
    if (work.graph == 0) its.id = work.stream;
    its.latest_answered = std::max(its.latest_answered, work.launch);
  }

  [[nodiscard]] bool is_overtaken(const format::launch& launch) const {
    const auto known = streams_.find(launch.stream);
    return known != streams_.end() && known->second.latest_answered > launch.id;
  }

  context& in_;
  std::map<u64, std::pair<format::launch, call_pointer>> waiting_;
  std::map<u64, stream> streams_;
  bool has_lost_records_ = false;
};

}  // namespace

void add_unfinished(const input& file, std::size_t number, std::vector<unfinished_launch>& all) {
  constexpr std::size_t most = 1000;
  context in(file);
  unfinished_pass pass(in);
  in.read(pass);
  pass.finish(number, all);
  std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.place < b.place; });
  all.resize(std::min(all.size(), most));
}

}  // namespace kernlight::stream
