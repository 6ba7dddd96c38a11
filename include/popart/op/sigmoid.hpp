#pragma once

#include "popart/op.hpp"

namespace popart {

/// The class of the IR's Sigmoid ops, by which a program can pick them out.
class SigmoidOp : public Op {
 public:
  using Op::Op;
};

}  // namespace popart
