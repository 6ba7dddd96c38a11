// Collectives whose replicas lie in several ranks. Rank r has replicas [r·n, (r + 1)·n).

#pragma once

#include <span>

#include "cpu/control.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::cpu {

/// The messages of one or more Collectives, and buffers for them. Inputs are copied in when a step
/// runs and outputs are copied out when they are needed, so other steps can run in between.
class Exchange {
 public:
  /// A Collective, and its binding in each replica of this rank.
  struct Member {
    const program::Collective* collective;
    std::vector<Binding> bindings;
  };

  /// Whether it reduces over all replicas, and so can share an exchange with others like it.
  static bool fitsBucket(const program::Collective& collective);
  /// Either one member, or several that fit a bucket and have one type, reducer and `mean`.
  static std::unique_ptr<Exchange> of(std::vector<Member> members, ranks::Job& job, int channel);

  virtual ~Exchange() = default;

  /// One replica's part of copying a member in. It may read the inputs of the rank's others.
  virtual Kernels load(std::size_t member, int replica) const = 0;
  virtual Kernels unload(std::size_t member, int replica) const = 0;
  virtual std::int64_t bufferBytes() const = 0;

  /// Once all members are loaded.
  void start();
  /// Does what can be done without waiting, and returns whether nothing is left.
  bool advance();

 protected:
  /// Messages that go at the same time, and what is done once all have come.
  struct Phase {
    ranks::Messages sends;
    ranks::Messages receives;
    std::function<void()> after;
  };

  Exchange(ranks::Job& job, int channel) : job_(job), channel_(channel) {}

  void addPhase(Phase phase) { phases_.push_back(std::move(phase)); }

 private:
  void post();

  ranks::Job& job_;
  int channel_;
  std::vector<Phase> phases_;
  std::size_t phase_ = 0;
  /// Present while messages are in flight.
  std::optional<ranks::Job::Round> round_;
};

}  // namespace abele::cpu
