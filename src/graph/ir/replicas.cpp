#include "graph/ir/replicas.hpp"

#include "popart/ir.hpp"

namespace abele {
namespace {

Value ifReplicated(std::string_view type, Value x, Attributes attributes = {}) {
  const bool replicated = x.graph().getIr().getSessionOptions().getGlobalReplicationFactor() > 1;
  return replicated ? call(type, x, std::move(attributes)) : x;
}

}  // namespace

Value sumOverReplicas(Value x) { return ifReplicated("ReplicatedAllReduce", x); }

Value meanOverReplicas(Value x) {
  return ifReplicated("ReplicatedAllReduce", x, {{"__collectiveOperator", std::int64_t{1}}});
}

Value keyOfReplica(Value key) { return ifReplicated("KeyOfReplica", key); }

}  // namespace abele
