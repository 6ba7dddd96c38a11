#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "popart/popx/opx.hpp"

namespace popart::popx {

class OpxManager {
 public:
  using OpxFactoryFunc = std::function<std::unique_ptr<Opx>(Op*, Devicex*)>;

  static void registerOpx(const OperatorIdentifier& opid, OpxFactoryFunc factory);
  /// Grows the Opx that is registered for the op, and returns its outputs.
  static std::vector<poplar::Tensor> grow(Op& op, poplar::Graph& graph,
                                          const std::vector<poplar::Tensor>& inputs,
                                          poplar::program::Sequence& program);
};

template <class T>
class OpxCreator {
 public:
  OpxCreator(const OperatorIdentifier& opid) {
    OpxManager::registerOpx(
        opid, [](Op* op, Devicex* device) { return std::make_unique<T>(op, device); });
  }
  OpxCreator(std::initializer_list<OperatorIdentifier> opids) {
    for (const OperatorIdentifier& opid : opids) const OpxCreator one(opid);
  }
};

}  // namespace popart::popx
