#pragma once

#include <vector>

#include "popart/op.hpp"

namespace popart {

/// Counts its input's elements in the bins that the ascending levels divide, as UINT32. An element
/// that equals a level is in the bin above it, and a NaN is in the last.
class HistogramOp : public Op {
 public:
  using Op::Op;

  static InIndex getInIndex() { return 0; }
  static OutIndex getOutIndex() { return 0; }

  std::vector<float> getLevels() const;
  bool getAbsoluteOfInput() const;
};

}  // namespace popart
