#include "runtime/ranks/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "abele/ranks.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "runtime/ranks/cores.hpp"
#include "runtime/ranks/launch.hpp"

namespace abele::ranks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int noticeChannel = 0;
constexpr int gatherChannel = 1;

/// What a rank allows for another to print its error, and for the launcher to act on an exit.
constexpr auto grace = 10s;

std::string_view textOf(const Array& bytes) {
  return {reinterpret_cast<const char*>(bytes.bytes()), bytes.byteSize()};
}

void appendNumber(std::string& bytes, std::uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::uint64_t takeNumber(std::string_view& bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

}  // namespace

Job& Job::current() {
  // It is never destroyed, since it is needed while the process exits.
  static Job* const job = new Job();
  return *job;
}

Job::Job() {
  if (launchedRanks() == 1) return;
  transport_ = openTransport([this] { beforeFinish(); });
  rank_ = transport_->rank();
  size_ = transport_->size();
  peers_.resize(size_);
  static const pid_t joined = ::getpid();
  ::on_exit(
      [](int status, void* job) {
        if (::getpid() == joined) static_cast<Job*>(job)->atExit(status);
      },
      this);
  try {
    divideCores(*this, transport_->host());
  } catch (const Error& error) {
    // A quicker rank may have broken the job already. It must still be here to say farewell.
    broken_ = error.what();
  }
}

Job::Round Job::begin(int channel) {
  const std::scoped_lock lock(mutex_);
  requireWhole();
  if (std::ssize(rounds_) <= channel) rounds_.resize(channel + 1);
  return {channel, ++rounds_[channel], runs_};
}

void Job::post(Round& round, const Messages& sends, const Messages& receives) {
  const std::scoped_lock lock(mutex_);
  requireWhole();
  round.transfer = transport_->start(round.channel, sends, receives);
}

bool Job::isDone(Round& round) {
  const std::scoped_lock lock(mutex_);
  requireWhole();
  const bool done = round.transfer->isDone();
  // Even if it is done, since the messages might be those of a rank's next run.
  requireAwaitable(round);
  return done;
}

void Job::waitUntil(const std::function<bool()>& holds) {
  const Clock::time_point start = Clock::now();
  while (!holds()) {
    // A nap lengthens a wait by a small part at most.
    const Clock::duration waited = Clock::now() - start;
    if (waited < 2ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<Clock::duration>(waited / 256, 2ms));
    }
  }
}

std::vector<std::string> Job::gather(std::string_view topic, std::string_view own) {
  std::vector<std::string> all(size_, std::string(own));
  if (size_ == 1) return all;
  require(own.size() < 1 << 29, "ranks cannot share {} bytes while {}; use a smaller batch",
          own.size(), topic);
  Round round = begin(gatherChannel);
  post(round, toOthers(fmt::format("{}\n{}", topic, own)), {});
  for (int rank = 0; rank < size_; ++rank) {
    if (rank == rank_) continue;
    std::optional<Message> message;
    waitUntil([&] {
      const std::scoped_lock lock(mutex_);
      message = transport_->take(gatherChannel, rank);
      requireAwaitable(round);
      return message.has_value();
    });
    const std::string_view text = textOf(message->contents);
    const std::string_view theirs = text.substr(0, text.find('\n'));
    if (theirs != topic) {
      abandon(fmt::format("all ranks must make the same calls, but rank {} is {} and rank {} is {}",
                          rank_, topic, rank, theirs));
    }
    all[rank] = text.substr(topic.size() + 1);
  }
  waitUntil([&] { return isDone(round); });
  return all;
}

bool Job::any(std::string_view topic, bool own) {
  if (size_ == 1) return own;
  return std::ranges::count(gather(topic, own ? "1" : "0"), "1") > 0;
}

void Job::endRun(std::string_view failure) {
  const std::scoped_lock lock(mutex_);
  if (!broken_.empty()) return;
  announce(Notice::Kind::EndOfRun, failure);
  // The rounds of the run that has just ended may still be waited for.
  for (Peer& peer : peers_) peer.endsOfRuns.erase(runs_ - 1);
  ++runs_;
}

void Job::abandon(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (broken_.empty()) {
    broken_ = reason;
    announce(Notice::Kind::Broken, reason);
  }
  throw Error(broken_);
}

bool Job::leave(std::string_view error) {
  if (size_ == 1) return true;
  const std::scoped_lock lock(mutex_);
  sayFarewell(Notice::Kind::Failed, error);
  if (rank_ == 0) return true;
  // The launcher ends all ranks as soon as one exits, so rank 0 needs time to speak.
  const std::optional<Notice>& first = peers_.front().farewell;
  return !linger(grace, [&] { return first.has_value(); }) || first->reason.empty();
}

void Job::announce(Notice::Kind kind, std::string_view reason) {
  std::string bytes;
  appendNumber(bytes, static_cast<std::uint64_t>(kind));
  appendNumber(bytes, runs_);
  appendNumber(bytes, rounds_.size());
  for (const std::uint64_t count : rounds_) appendNumber(bytes, count);
  bytes += reason;
  outgoingNotices_.push_back(transport_->start(noticeChannel, toOthers(bytes), {}));
}

void Job::readNotices() {
  std::erase_if(outgoingNotices_, [](const auto& transfer) { return transfer->isDone(); });
  while (const std::optional<Message> message = transport_->take(noticeChannel, std::nullopt)) {
    std::string_view bytes = textOf(message->contents);
    Notice notice{.kind = static_cast<Notice::Kind>(takeNumber(bytes)), .run = takeNumber(bytes)};
    notice.rounds.resize(takeNumber(bytes));
    for (std::uint64_t& count : notice.rounds) count = takeNumber(bytes);
    notice.reason = bytes;
    Peer& peer = peers_[message->rank];
    if (notice.kind == Notice::Kind::Finished || notice.kind == Notice::Kind::Failed) {
      peer.farewell = std::move(notice);
    } else if (notice.kind == Notice::Kind::Broken) {
      if (broken_.empty()) broken_ = notice.reason;
    } else if (notice.run + 1 >= runs_) {
      peer.endsOfRuns[notice.run] = std::move(notice);
    }
  }
}

void Job::requireAwaitable(const Round& round) {
  readNotices();
  for (int rank = 0; rank < size_; ++rank) {
    const auto requireBegun = [&](const Notice& notice, std::string_view ended) {
      const bool knowsChannel = round.channel < std::ssize(notice.rounds);
      if (knowsChannel && notice.rounds[round.channel] >= round.number) return;
      abandon(notice.reason.empty()
                  ? fmt::format("rank {} has {}, but rank {} waits for it", rank, ended, rank_)
                  : fmt::format("rank {} failed: {}", rank, notice.reason));
    };
    const auto& [endsOfRuns, farewell] = peers_[rank];
    if (endsOfRuns.contains(round.run)) requireBegun(endsOfRuns.at(round.run), "ended its run");
    if (farewell) requireBegun(*farewell, "exited");
  }
  requireWhole();
}

void Job::requireWhole() const {
  if (!broken_.empty()) throw Error(broken_);
}

Messages Job::toOthers(std::string_view bytes) const {
  const Array contents = Array::copyOf(DataType::UINT8, {std::ssize(bytes)}, bytes.data());
  Messages messages;
  for (int rank = 0; rank < size_; ++rank) {
    if (rank != rank_) messages.push_back({rank, contents});
  }
  return messages;
}

bool Job::linger(Clock::duration longest, const std::function<bool()>& holds) {
  const Clock::time_point start = Clock::now();
  try {
    waitUntil([&] {
      readNotices();
      return holds() || Clock::now() - start > longest;
    });
  } catch (const Error& error) {
    logLine(LogLevel::Debug, error.what());
  }
  return holds();
}

void Job::sayFarewell(Notice::Kind kind, std::string_view reason) {
  if (std::exchange(left_, true)) return;
  if (broken_.empty()) broken_ = "MPI has been ended";
  announce(kind, reason);
  linger(1s, [&] { return outgoingNotices_.empty(); });
}

void Job::beforeFinish() {
  const std::scoped_lock lock(mutex_);
  sayFarewell(Notice::Kind::Finished);
  std::fflush(nullptr);  // The launcher may end this rank while it waits.
  const auto hasLeft = [](const Peer& peer) { return peer.farewell.has_value(); };
  linger(Clock::duration::max(),
         [&] { return std::ranges::count_if(peers_, hasLeft) == size_ - 1; });
  // Open MPI's launcher may hang or crash if one rank exits while another is in MPI_Finalize.
  const auto hasFailed = [](const Peer& peer) {
    return peer.farewell && peer.farewell->kind == Notice::Kind::Failed;
  };
  if (std::ranges::any_of(peers_, hasFailed)) std::this_thread::sleep_for(grace);
  finished_ = true;
}

void Job::atExit(int status) {
  const std::scoped_lock lock(mutex_);
  if (finished_) return;
  // MPI_Finalize waits for all ranks. Without it, the launcher ends them.
  if (status == EXIT_SUCCESS) {
    transport_->finish();
  } else {
    sayFarewell(Notice::Kind::Failed);
  }
}

}  // namespace abele::ranks

int abele::rank() { return ranks::Job::current().rank(); }

int abele::rankCount() { return ranks::Job::current().size(); }
