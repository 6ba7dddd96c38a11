// Identities that carry the user's choice of tensors through autodiff, for automatic loss scaling.
// None is left in a prepared Ir.

#pragma once

#include "popart/op.hpp"

namespace popart {

/// Follows a tensor whose gradient is to be tracked.
class AutoLossScaleProxyOp : public Op {
 public:
  using Op::Op;
};

/// Makes that gradient.
class AutoLossScaleProxyGradOp : public Op {
 public:
  using Op::Op;
};

}  // namespace popart
