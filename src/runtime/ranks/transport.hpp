// All that Abele asks of MPI. src/mpi implements it, in a module that is loaded on demand.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abele/array.hpp"

namespace abele::ranks {

/// Bytes to or from another rank.
struct Message {
  int rank;
  Array contents;
};

using Messages = std::vector<Message>;

/// Messages in flight. They keep their arrays alive, even if this is destroyed first.
class Transfer {
 public:
  virtual ~Transfer() = default;

  /// Also moves all messages on, which MPI need not do between calls.
  virtual bool isDone() = 0;
};

/// Calls must come one at a time. Messages between two ranks with one tag keep their order.
class Transport {
 public:
  /// The tags that MPI guarantees.
  static constexpr int tags = 32768;

  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// The same for the ranks that share a machine.
  virtual std::string host() const = 0;

  virtual std::unique_ptr<Transfer> start(int tag, const Messages& sends,
                                          const Messages& receives) = 0;
  /// A message of any size that has come from that rank, or else from any.
  virtual std::optional<Message> take(int tag, std::optional<int> rank) = 0;

  /// Ends MPI, unless the program had started it by itself.
  virtual void finish() = 0;
};

/// Starts MPI unless it runs. `beforeFinish` is called as it ends, whoever ends it.
extern "C" Transport* abeleOpenTransport(std::function<void()> beforeFinish);

}  // namespace abele::ranks
