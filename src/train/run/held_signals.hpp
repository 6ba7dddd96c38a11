#pragma once

namespace abele::train {

/// While one lives, SIGINT and SIGTERM are only noted, so that a run can be saved first. A signal
/// that the program ignores stays ignored. With several, a signal waits until each has let it pass.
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

  bool holds_ = false;
};

}  // namespace abele::train
