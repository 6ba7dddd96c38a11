// A few bytes of a model can ask for any number of nodes. These refuse before those are made.

#pragma once

#include <cstdint>

namespace abele {

/// While it lives, what this thread imports lies in a body that is unrolled so many times.
class Repetition {
 public:
  explicit Repetition(std::int64_t times);
  Repetition(const Repetition&) = delete;
  Repetition& operator=(const Repetition&) = delete;
  ~Repetition();

 private:
  double outer_;
};

/// Throws unless the nodes, with their repetitions, stay within the limits on nodes and on memory.
void requireRoomForNodes(double count);

/// The same, for an operator that expands into a few others for each step.
inline void requireRoomForSteps(std::int64_t count) {
  requireRoomForNodes(10 * static_cast<double>(count));
}

}  // namespace abele
