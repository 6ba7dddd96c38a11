#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/ranks/transport.hpp"

namespace abele::ranks {

/// The processes that a launcher started together. Any thread may call it.
///
/// Ranks talk in rounds. All of them begin the same rounds on each channel, in the same order. A
/// rank tells the others how many it has begun when it ends a run of a program, fails or leaves. So
/// one that waits for a round which another will never begin throws, and does not hang. That breaks
/// the job: from then on, all that would communicate throws on every rank.
class Job {
 public:
  struct Round {
    int channel = 0;
    /// Its place among the rounds of the channel, from 1.
    std::uint64_t number = 0;
    /// The runs that had ended before it.
    std::uint64_t run = 0;
    std::unique_ptr<Transfer> transfer;
  };

  /// Programs number their channels from here.
  static constexpr int firstFreeChannel = 2;

  /// Without a launcher it has one rank, and MPI is never loaded. Otherwise the first call waits
  /// for all ranks.
  static Job& current();

  int rank() const { return rank_; }
  int size() const { return size_; }

  Round begin(int channel);
  /// The round's earlier messages must be done.
  void post(Round& round, const Messages& sends, const Messages& receives);
  bool isDone(Round& round);
  /// Polls, and soon leaves the core to others between polls.
  static void waitUntil(const std::function<bool()>& holds);

  /// What each rank passes, by rank. `topic` completes "a rank is ...", and must be the same on
  /// all.
  std::vector<std::string> gather(std::string_view topic, std::string_view own);
  /// Whether it holds on any rank.
  bool any(std::string_view topic, bool own);

  /// A failure at the same round on all ranks leaves the job whole.
  void endRun(std::string_view failure = {});
  /// Breaks the job.
  [[noreturn]] void abandon(const std::string& reason);
  /// For a process that is about to exit with this error. Returns whether it should print it,
  /// which rank 0 does for all if it can.
  bool leave(std::string_view error);

 private:
  /// Says how far a rank has come, and why it goes no further.
  struct Notice {
    /// The last two are farewells: of a rank that ends MPI, and of one that exits without.
    enum class Kind : std::uint64_t { EndOfRun, Broken, Finished, Failed };

    Kind kind;
    std::uint64_t run;
    std::vector<std::uint64_t> rounds;
    std::string reason;
  };

  struct Peer {
    std::map<std::uint64_t, Notice> endsOfRuns;
    std::optional<Notice> farewell;
  };

  Job();

  void announce(Notice::Kind kind, std::string_view reason);
  void readNotices();
  void requireAwaitable(const Round& round);
  void requireWhole() const;
  Messages toOthers(std::string_view bytes) const;
  /// Returns whether it came to hold in time.
  bool linger(std::chrono::steady_clock::duration longest, const std::function<bool()>& holds);
  void sayFarewell(Notice::Kind kind, std::string_view reason = {});
  void beforeFinish();
  void atExit(int status);

  std::recursive_mutex mutex_;
  std::unique_ptr<Transport> transport_;
  int rank_ = 0;
  int size_ = 1;
  /// By channel.
  std::vector<std::uint64_t> rounds_;
  std::uint64_t runs_ = 0;
  std::vector<Peer> peers_;
  std::list<std::unique_ptr<Transfer>> outgoingNotices_;
  /// Why nothing more can be sent or received, if that is so.
  std::string broken_;
  bool left_ = false;
  bool finished_ = false;
};

}  // namespace abele::ranks
