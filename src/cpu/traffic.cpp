#include "cpu/traffic.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"

namespace abele::cpu {
namespace {

using program::Collective;
using program::Region;
using program::Sequence;
using program::Step;

/// Small enough that most buckets leave early in a backward pass, and large enough that the time of
/// each message is mostly that of its bytes.
std::int64_t bucketBytes(int ranks) { return std::int64_t{std::max(ranks, 8)} << 16; }

}  // namespace

class Traffic::Planner {
 public:
  Planner(const Sequence& steps, ranks::Job& job, const Bindings& bindingsOf, int& channels,
          std::string& outline)
      : steps_(steps), job_(job), bindingsOf_(bindingsOf), channels_(channels), outline_(outline) {}

  Plan plan() && {
    for (const Step& step : steps_) {
      actions_.emplace_back();
      if (inFlight_ > 0 && step.as<program::Discard>() == nullptr) add(Action::Kind::Poll);
      const std::span alone(&step, 1);
      forEachStep(alone, [&](const Step& inner) {
        for (const Region& input : inner.inputs) deliver(input.variable);
        for (const Region& output : inner.outputs) deliver(output.variable);
      });
      if (step.as<Collective>() != nullptr) load(step);
    }
    actions_.emplace_back();
    while (!pending_.empty()) deliver(pending_.begin()->first);
    return finish();
  }

 private:
  /// The steps of one exchange.
  struct Group {
    std::vector<const Step*> steps;
    std::int64_t bytes = 0;
    bool awaited = false;
  };

  /// An Action whose exchange is yet to be made.
  struct Draft {
    Action::Kind kind;
    std::size_t group;
    std::size_t member;
  };

  void add(Action::Kind kind, std::size_t group = 0, std::size_t member = 0) {
    actions_.back().push_back({kind, group, member});
  }

  void load(const Step& step) {
    const Collective& collective = *step.as<Collective>();
    const Region& input = step.inputs.front();
    const bool shares = Exchange::fitsBucket(collective);
    const std::tuple kind(shares, input.type, collective.reducer, collective.mean);
    const auto [open, isNew] = open_.try_emplace(kind, groups_.size());
    if (isNew) groups_.emplace_back();
    const std::size_t index = open->second;
    Group& group = groups_[index];
    add(Action::Kind::Load, index, group.steps.size());
    pending_[step.outputs.front().variable] = {index, group.steps.size()};
    group.steps.push_back(&step);
    group.bytes += input.size() * static_cast<std::int64_t>(sizeOf(input.type));
    outline_ += fmt::format("{} {} {} {} {} {};", static_cast<int>(collective.kind),
                            static_cast<int>(collective.reducer), collective.mean,
                            collective.peers.front(), input.type, input.size());
    if (shares && group.bytes < bucketBytes(job_.size())) return;
    start(index);
    open_.erase(open);
  }

  void start(std::size_t group) {
    add(Action::Kind::Start, group);
    ++inFlight_;
  }

  void deliver(program::VariableId variable) {
    const auto found = pending_.extract(variable);
    if (!found) return;
    const auto [group, member] = found.mapped();
    if (!std::exchange(groups_[group].awaited, true)) {
      // What is still open would gain nothing by leaving after the wait.
      for (const auto& [kind, open] : std::exchange(open_, {})) start(open);
      add(Action::Kind::Wait, group);
      --inFlight_;
    }
    add(Action::Kind::Unload, group, member);
  }

  Plan finish() {
    Plan plan;
    for (const Group& group : groups_) {
      require(channels_ < ranks::Transport::tags, "ranks cannot have more than {} collectives",
              ranks::Transport::tags);
      std::vector<Exchange::Member> members;
      members.reserve(group.steps.size());
      for (const Step* step : group.steps) {
        members.push_back({step->as<Collective>(), bindingsOf_(*step)});
      }
      plan.exchanges.push_back(Exchange::of(std::move(members), job_, channels_++));
    }
    for (const std::vector<Draft>& drafts : actions_) {
      std::vector<Action>& actions = plan.actions.emplace_back();
      for (const auto& [kind, group, member] : drafts) {
        actions.push_back(
            {kind, groups_[group].steps[member], plan.exchanges[group].get(), member});
      }
    }
    return plan;
  }

  const Sequence& steps_;
  ranks::Job& job_;
  const Bindings& bindingsOf_;
  int& channels_;
  std::string& outline_;
  std::vector<Group> groups_;
  std::map<std::tuple<bool, DataType, program::Reducer, bool>, std::size_t> open_;
  /// The group and the member that each undelivered output comes from.
  std::map<program::VariableId, std::pair<std::size_t, std::size_t>> pending_;
  int inFlight_ = 0;
  std::vector<std::vector<Draft>> actions_;
};

Traffic::Traffic(const program::Module& module, ranks::Job& job)
    : module_(module), job_(job), programs_(module.programs.size()) {}

void Traffic::bind(const Bindings& bindingsOf) {
  plans_.clear();
  int channels = ranks::Job::firstFreeChannel;
  for (const Sequence& program : module_.programs) {
    std::string& outline = programs_[&program - module_.programs.data()].outline;
    outline.clear();
    const auto plan = [&](const Sequence& steps) {
      Plan made = Planner(steps, job_, bindingsOf, channels, outline).plan();
      if (!made.exchanges.empty()) plans_[&steps] = std::move(made);
    };
    plan(program);
    forEachStep(program, [&](const Step& step) { std::ranges::for_each(step.bodies, plan); });
  }
}

std::vector<Traffic::Errand> Traffic::before(const Sequence& steps, std::size_t position,
                                             int replica, const Meeting& meeting) const {
  std::vector<Errand> errands;
  const auto found = plans_.find(&steps);
  if (found == plans_.end()) return errands;
  const Plan& plan = found->second;
  for (const Action& action : plan.actions[position]) {
    Kernels kernels;
    const auto meet = [&] {
      if (module_.replicas > 1) kernels.push_back(meeting(action.step));
    };
    // The first replica speaks for the rank.
    const auto speak = [&](std::function<void()> call) {
      if (replica == 0) kernels.push_back(calling(std::move(call)));
    };
    Exchange* const exchange = action.exchange;
    switch (action.kind) {
      case Action::Kind::Load:
        meet();
        kernels.push_back(inSequence(exchange->load(action.member, replica)));
        meet();
        break;
      case Action::Kind::Start: speak([exchange] { exchange->start(); }); break;
      case Action::Kind::Poll: speak([&plan] { advance(plan); }); break;
      case Action::Kind::Wait:
        speak([&plan, exchange] {
          ranks::Job::waitUntil([&] { return advance(plan) || exchange->advance(); });
        });
        meet();
        break;
      case Action::Kind::Unload: kernels = exchange->unload(action.member, replica); break;
    }
    if (!kernels.empty()) errands.push_back({inSequence(std::move(kernels)), action.step});
  }
  return errands;
}

void Traffic::run(std::size_t program, const std::function<void()>& work) {
  auto& [outline, checked] = programs_[program];
  if (outline.empty()) {
    work();
    return;
  }
  if (!checked) {
    const std::vector<std::string> all = job_.gather("starting a program", outline);
    const auto other = std::ranges::find_if(all, [&](const auto& each) { return each != all[0]; });
    require(other == all.end(),
            "all ranks must run the same program, but the collectives of ranks 0 and {} differ",
            other - all.begin());
    checked = true;
  }
  try {
    work();
  } catch (const std::exception& error) {
    job_.endRun(error.what());
    settle();
    throw;
  } catch (...) {
    job_.endRun("an unknown exception");
    settle();
    throw;
  }
  job_.endRun();
}

std::int64_t Traffic::bufferBytes() const {
  std::int64_t bytes = 0;
  for (const auto& [steps, plan] : plans_) {
    for (const auto& exchange : plan.exchanges) bytes += exchange->bufferBytes();
  }
  return bytes;
}

bool Traffic::advance(const Plan& plan) {
  bool done = true;
  for (const auto& exchange : plan.exchanges) done = exchange->advance() && done;
  return done;
}

/// The other ranks count on each exchange that this one has begun.
void Traffic::settle() {
  try {
    ranks::Job::waitUntil([&] {
      bool done = true;
      for (const auto& [steps, plan] : plans_) done = advance(plan) && done;
      return done;
    });
  } catch (const Error& error) {
    // The job is broken, and says so at its next use. The caller gets the first failure.
    logLine(LogLevel::Debug, error.what());
  }
}

}  // namespace abele::cpu
