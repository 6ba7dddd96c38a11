#pragma once

#include <utility>

namespace popart {

/// A hyper-parameter. One that is not const can be changed between runs, with no recompiling.
class OptimizerValue {
 public:
  OptimizerValue(float value = 0, bool isConst = true) : value_(value), isConst_(isConst) {}
  OptimizerValue(std::pair<float, bool> pair) : OptimizerValue(pair.first, pair.second) {}

  float val() const { return value_; }
  bool isConst() const { return isConst_; }

 private:
  float value_;
  bool isConst_;
};

}  // namespace popart
