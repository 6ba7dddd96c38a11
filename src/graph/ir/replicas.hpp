// Values that depend on the replicas. With only one, each function returns its argument.

#pragma once

#include "graph/ir/value.hpp"

namespace abele {

Value sumOverReplicas(Value x);
Value meanOverReplicas(Value x);

/// A UINT64 that differs between the replicas, from one that they share and that is not constant.
Value keyOfReplica(Value key);

}  // namespace abele
