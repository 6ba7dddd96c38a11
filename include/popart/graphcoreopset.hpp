#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "popart/domainopset.hpp"
#include "popart/op.hpp"

namespace popart {

enum class ScatterReduction { Sum, Max, Min, Mul, None };
enum class InitType { NoInit, Zero };

/// Adds operators of the domain ai.graphcore. Each method returns the ids of the node's outputs.
/// Where a node has several inputs, the comment lists `args`.
class AiGraphcoreOpset1 : public DomainOpSet {
  using Args = const std::vector<TensorId>&;
  using Ints = const std::vector<std::int64_t>&;
  using Context = const DebugContext&;

 public:
  using DomainOpSet::DomainOpSet;

  /// lambda * |x|, reduced over all elements.
  TensorId l1loss(Args args, float lambda, ReductionType reduction = ReductionType::Mean,
                  Context debugContext = {}) const;
  TensorId identityloss(Args args, ReductionType reduction = ReductionType::Mean,
                        Context debugContext = {}) const;
  /// [probabilities with the classes last, labels]. A label equal to ignoreIndex counts for
  /// nothing.
  TensorId nllloss(Args args, ReductionType reduction = ReductionType::Mean,
                   std::optional<int> ignoreIndex = std::nullopt,
                   bool inputIsLogProbability = false, Context debugContext = {}) const;
  /// [log probabilities (T, N, C), targets (N, S), input lengths (N), target lengths (N)].
  TensorId ctcloss(Args args, ReductionType reduction = ReductionType::Mean, unsigned blank = 0,
                   const std::string& outDataType = "UNDEFINED", bool zeroInfinity = false,
                   Context debugContext = {}) const;

  TensorId scale(Args args, float scale, Context debugContext = {}) const;
  /// [a, b] give scale0 * a + scale1 * b. A third and a fourth input replace the scales.
  TensorId scaledadd(Args args, float scale0, float scale1, Context debugContext = {}) const;
  /// The tanh approximation.
  TensorId gelu(Args args, Context debugContext = {}) const;
  TensorId geluerf(Args args, Context debugContext = {}) const;
  /// x * sigmoid(x).
  TensorId swish(Args args, Context debugContext = {}) const;
  /// [y, x].
  TensorId atan2(Args args, Context debugContext = {}) const;
  TensorId expm1(Args args, Context debugContext = {}) const;
  TensorId log1p(Args args, Context debugContext = {}) const;

  /// [x, scale, bias] give y, the mean and 1 / sqrt(variance + epsilon).
  std::vector<TensorId> groupnormalization(Args args, std::int64_t num_groups,
                                           float epsilon = 1e-5F, Context debugContext = {}) const;
  /// As ONNX's, except that the variance it reports is unbiased.
  std::vector<TensorId> batchnormalization(Args args, unsigned num_outputs, float epsilon = 1e-5F,
                                           float momentum = 0.9F, Context debugContext = {}) const;

  /// Every strides[i]-th element of axis i.
  TensorId subsample(Args args, Ints strides, Context debugContext = {}) const;
  /// [x, offsets] give the block of x that starts at the offsets. With noOverlap, the gradients of
  /// several slices of x overwrite each other and are not added.
  TensorId dynamicslice(Args args, Ints axes, Ints sizes, std::int64_t noOverlap = 0,
                        Context debugContext = {}) const;
  /// [x, offsets, block] give x with the block put at the offsets.
  TensorId dynamicupdate(Args args, Ints axes, Ints sizes, std::int64_t noOverlap = 0,
                         Context debugContext = {}) const;
  /// [x, offsets, block] give x with the block added at the offsets.
  TensorId dynamicadd(Args args, Ints axes, Ints sizes, Context debugContext = {}) const;
  /// [x, offsets] give x with zeros in the block at the offsets.
  TensorId dynamiczero(Args args, Ints axes, Ints sizes, Context debugContext = {}) const;
  /// [values, indices]: entry i of the result's axis reduces the values whose index is i.
  TensorId scatterreduce(Args args, std::int64_t axis_size, std::int64_t axis = -1,
                         ScatterReduction reduction = ScatterReduction::Sum,
                         Context debugContext = {}) const;

  /// The input, with no gradient.
  TensorId detach(Args args, Context debugContext = {}) const;
  /// The same as detach.
  TensorId nop(Args args, Context debugContext = {}) const;
  /// The input, which is printed whenever it is computed.
  TensorId printtensor(Args args, std::int64_t print_gradient = 1, Context debugContext = {},
                       const std::string& title = {}) const;
  /// Runs a graph from Builder::createSubgraphBuilder, as it stands now.
  std::vector<TensorId> call(Args args, unsigned num_outputs, const Builder& callee,
                             Context debugContext = {}) const;

  /// A new tensor. data_type is the number of a DataType, and init_type that of an InitType.
  TensorId init(Ints shape, std::int64_t data_type, std::int64_t init_type,
                Context debugContext = {}) const;
  TensorId init(Ints shape, std::int64_t data_type, std::int64_t init_type, std::int64_t batch_axis,
                Context debugContext = {}) const;
};

}  // namespace popart
