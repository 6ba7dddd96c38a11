#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cpu/exchange.hpp"
#include "program/module.hpp"

namespace abele::cpu {

/// Schedules the exchanges of a module whose replicas lie in several ranks.
///
/// Reductions fill buckets in the order of their steps. A bucket leaves when it is full, and is
/// waited for only before the first step that touches one of its outputs. Open MPI moves messages
/// only inside its calls, so each step in between is followed by a poll.
class Traffic {
 public:
  using Bindings = std::function<std::vector<Binding>(const program::Step&)>;
  /// Makes a kernel at which the replicas of this rank wait for each other.
  using Meeting = std::function<std::unique_ptr<Kernel>(const program::Step*)>;

  /// A kernel, and the Collective whose work it is.
  struct Errand {
    std::unique_ptr<Kernel> kernel;
    const program::Step* step;
  };

  Traffic(const program::Module& module, ranks::Job& job);

  /// Plans the exchanges on these operands, in place of any earlier ones. It sends nothing, so the
  /// ranks need not call it equally often.
  void bind(const Bindings& bindingsOf);

  /// What a replica runs before the step at this position of the sequence, or at its end. The
  /// Collective steps themselves have nothing left to do.
  std::vector<Errand> before(const program::Sequence& steps, std::size_t position, int replica,
                             const Meeting& meeting) const;

  /// Calls `work`, which runs that program. A failure reaches the ranks that then wait for this
  /// one.
  void run(std::size_t program, const std::function<void()>& work);

  std::int64_t bufferBytes() const;

 private:
  struct Action {
    enum class Kind { Load, Start, Poll, Wait, Unload };

    Kind kind;
    const program::Step* step = nullptr;
    Exchange* exchange = nullptr;
    std::size_t member = 0;
  };

  struct Plan {
    std::vector<std::unique_ptr<Exchange>> exchanges;
    /// By position.
    std::vector<std::vector<Action>> actions;
  };

  struct Program {
    /// Describes its exchanges. Empty if it has none.
    std::string outline;
    /// Whether the other ranks are known to have the same.
    bool checked = false;
  };

  class Planner;

  static bool advance(const Plan& plan);
  void settle();

  const program::Module& module_;
  ranks::Job& job_;
  std::map<const program::Sequence*, Plan> plans_;
  std::vector<Program> programs_;
};

}  // namespace abele::cpu
