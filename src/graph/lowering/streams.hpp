#pragma once

#include <cstdint>
#include <vector>

#include "graph/ir/value.hpp"
#include "popart/ir.hpp"
#include "popart/stepio.hpp"
#include "poplar/Engine.hpp"

namespace abele {

/// The whole buffer that a run fills for an anchor. Of the dimensions that stand before the
/// tensor's own, those of size 1 are dropped.
TensorInfo anchorBufferInfo(const popart::Ir& ir, const TensorId& id);

/// Carries inputs and anchors between a program and the IStepIO of the run in progress.
class Streams {
 public:
  explicit Streams(const popart::Ir& ir) : ir_(ir) {}

  /// These give the program that moves one micro-batch, or an anchor's one sum.
  poplar::program::Program feed(poplar::Graph& graph, Value input, const poplar::Tensor& tensor);
  poplar::program::Program drain(poplar::Graph& graph, Value anchor, const poplar::Tensor& tensor);

  void connect(poplar::Engine& engine);
  void run(poplar::Engine& engine, popart::IStepIO& stepIO);

 private:
  struct Anchor {
    Value tensor;
    /// The values that have come in this run, from each replica in turn.
    std::int64_t seen = 0;
  };

  void fetch(Value input, void* destination);
  void deliver(Anchor& anchor, const void* source);
  bool isReturned(const Anchor& anchor) const;

  const popart::Ir& ir_;
  Values inputs_;
  std::vector<Anchor> anchors_;
  popart::IStepIO::Transfers inputBuffers_;
  popart::IStepIO::Transfers anchorBuffers_;
  popart::IStepIO* stepIO_ = nullptr;
};

}  // namespace abele
