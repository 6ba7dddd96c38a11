#pragma once

namespace abele::cpu {

/// While it lives, this thread's arithmetic either flushes subnormal floats to zero, or keeps them.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flush);
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;
  ~SubnormalMode();

  static bool flushes();

 private:
  bool flushedBefore_;
};

}  // namespace abele::cpu
