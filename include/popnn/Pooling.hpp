// Pooling of [batch, channels, field...] tensors, of any rank and float type.
//
// Padding takes no part: it is not a zero for MAX, and AVG does not count it. A window that holds
// nothing else gives 0. MAX passes a NaN on.
//
// These options are checked and have no effect: poolUseIntrospectiveMapping, optimizeForSpeed and
// useFloatPartialsWhereBeneficial. 16-bit floats are always summed in float.

#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/OptionFlags.hpp"
#include "poplar/Program.hpp"
#include "popnn/PoolingDef.hpp"

namespace popnn::pooling {

struct PoolParams {
  PoolParams(PoolingType poolingType, std::vector<std::size_t> inputFieldShape,
             std::vector<std::size_t> kernelShape, std::vector<unsigned> stride,
             std::vector<int> inputTruncationOrPaddingLower,
             std::vector<int> inputTruncationOrPaddingUpper, std::size_t numChannels,
             std::size_t batchSize, poplar::Type dType);

  std::size_t getNumFieldDims() const { return inputFieldShape.size(); }
  /// Throws if the lists differ in length, or the kernel is larger than the padded field.
  std::vector<std::size_t> getOutputFieldShape() const;

  PoolingType poolingType;
  std::vector<std::size_t> inputFieldShape;
  std::vector<std::size_t> kernelShape;
  std::vector<unsigned> stride;
  /// A negative amount removes that many elements.
  std::vector<int> inputTruncationOrPaddingLower;
  std::vector<int> inputTruncationOrPaddingUpper;
  std::size_t numChannels;
  std::size_t batchSize;
  poplar::Type dType;
  /// Abele's addition: the distance between a window's elements. Empty means 1.
  std::vector<unsigned> dilation;
};

/// "max", "avg" or "sum".
const char* asString(const PoolingType& type);

poplar::Tensor pool(poplar::Graph& graph, const PoolParams& params, const poplar::Tensor& input,
                    poplar::program::Sequence& prog, const poplar::DebugContext& debugContext = {},
                    const poplar::OptionFlags& options = {});

/// For MAX, each element that equals its window's maximum gets the window's gradient, or an equal
/// share of it with `useScaledGradient`. With Abele's option maxGradientToFirstTie set to "true",
/// only the first of them gets it, as in ONNX and PyTorch.
poplar::Tensor poolInputGradient(poplar::Graph& graph, const PoolParams& params,
                                 const poplar::Tensor& input, const poplar::Tensor& pooled,
                                 const poplar::Tensor& pooledGradient, bool useScaledGradient,
                                 poplar::program::Sequence& prog,
                                 const poplar::DebugContext& debugContext = {},
                                 const poplar::OptionFlags& options = {});

/// For AVG and SUM, which need no activations. `fwdChansPerGroup` has no effect.
poplar::Tensor poolInputGradient(poplar::Graph& graph, const PoolParams& params,
                                 unsigned fwdChansPerGroup, const poplar::Tensor& pooledGradient,
                                 poplar::program::Sequence& prog,
                                 const poplar::DebugContext& debugContext = {},
                                 const poplar::OptionFlags& options = {});

}  // namespace popnn::pooling
