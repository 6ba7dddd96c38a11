#pragma once

#include <sys/types.h>

namespace abele::train {

/// While one lives, the signals that ask a program to end are only noted, so that a run can be
/// saved first. A signal that the program ignores stays ignored. With several, a signal waits until
/// each has let it pass. A forked child holds none.
class HeldSignals {
 public:
  HeldSignals() { hold(); }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { release(); }

  /// Whether a signal waits for this one.
  bool waiting();
  /// Lets it do what it would have done, which may end the process.
  void letPass();

 private:
  void hold();
  void release();

  /// The process in which it holds them, or 0.
  pid_t holder_ = 0;
};

/// For a user's code, which may never return. While one lives, a held signal that comes again, a
/// second or more after the first, takes its course at once.
class ImpatientSignals {
 public:
  ImpatientSignals();
  ImpatientSignals(const ImpatientSignals&) = delete;
  ImpatientSignals& operator=(const ImpatientSignals&) = delete;
  ~ImpatientSignals();
};

}  // namespace abele::train
