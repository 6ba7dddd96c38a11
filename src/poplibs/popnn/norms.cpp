#include "poplin/Norms.hpp"
#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"
#include "poplibs/moments.hpp"
#include "popnn/BatchNorm.hpp"
#include "popnn/GroupNorm.hpp"
#include "popops/Cast.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Reduce.hpp"

namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using Sizes = std::vector<std::size_t>;
using abele::Axes;
using Pair = std::pair<Tensor, Tensor>;
using namespace popops::expr;

/// One call on activations whose channel axis is split in two: the groups, and their members.
class Norm {
 public:
  /// Without `groups` it is a batch norm: each channel is a group, and spans the batch.
  Norm(Graph& graph, const Tensor& activations, std::optional<std::size_t> groups, Sequence& prog,
       const DebugContext& name, const OptionFlags& options = {})
      : graph_(graph),
        prog_(prog),
        name_(name.getPathName()),
        type_(activations.elementType()),
        wide_(abele::poplibs::widened(type_)),
        shape_(activations.shape()) {
    abele::requireKnownOptions(options, {"groupNormStridedChannelGrouping"}, name_);
    check(shape_.size() >= 2 && type_.isFloatingPoint(),
          "{}: the activations must be floating-point [batch, channels, ...], not {} {}", name_,
          type_, shape_);
    const std::size_t count = groups.value_or(shape_[1]);
    check(count > 0 && shape_[1] % count == 0, "{}: {} channels do not make {} groups", name_,
          shape_[1], count);
    const int groupAxis =
        abele::booleanOption(options, "groupNormStridedChannelGrouping", true) ? 2 : 1;
    splitShape_ = shape_;
    splitShape_[1] /= count;
    splitShape_.insert(splitShape_.begin() + groupAxis, count);
    sampleAxes_ =
        abele::otherAxes(groups ? Axes{0, groupAxis} : Axes{groupAxis}, std::ssize(splitShape_));
    sharingAxes_ = abele::otherAxes({1, 2}, std::ssize(splitShape_));
  }

  Pair statistics(const Tensor& x, float epsilon, bool unbiased) const {
    const auto [mean, biased] =
        abele::poplibs::moments(graph_, split(x), sampleAxes_, prog_, name_);
    const double correction = unbiased && samples() > 1 ? samples() / (samples() - 1) : 1;
    const Tensor variance = popops::mul(graph_, biased, correction, prog_, name_);
    return {asVector(mean),
            asVector(abele::poplibs::inverseDeviation(graph_, variance, epsilon, prog_, name_))};
  }

  Tensor whiten(const Tensor& x, const Tensor& mean, const Tensor& inverseDeviation) const {
    return abele::poplibs::whiten(graph_, split(x), spread(mean, sampleAxes_),
                                  spread(inverseDeviation, sampleAxes_), prog_, name_)
        .reshape(shape_);
  }

  Tensor scaleAndShift(const Tensor& whitened, const Tensor& gamma, const Tensor& beta) const {
    return map(Cast(wide(_1) * wide(_2) + wide(_3), type_),
               {split(whitened), spread(gamma, sharingAxes_), spread(beta, sharingAxes_)})
        .reshape(shape_);
  }

  Pair normalise(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Tensor& mean,
                 const Tensor& inverseDeviation) const {
    const Tensor whitened = whiten(x, mean, inverseDeviation);
    return {scaleAndShift(whitened, gamma, beta), whitened};
  }

  Pair parameterGradients(const Tensor& whitened, const Tensor& gradient) const {
    const Tensor products = map(wide(_1) * wide(_2), {split(whitened), split(gradient)});
    return {asVector(sum(products, sharingAxes_)), asVector(sum(split(gradient), sharingAxes_))};
  }

  Tensor inputGradient(const Tensor& whitened, const Tensor& gradient,
                       const Tensor& inverseDeviation, const Tensor& gamma) const {
    const Tensor scaled = map(wide(_1) * wide(_2), {split(gradient), spread(gamma, sharingAxes_)});
    const Tensor total = sum(scaled, sampleAxes_);
    const Tensor along = sum(map(_1 * wide(_2), {scaled, split(whitened)}), sampleAxes_);
    const Any result = (_1 - (_3 + wide(_2) * _4) * (1 / samples())) * wide(_5);
    return map(Cast(result, type_),
               {scaled, split(whitened), total, along, spread(inverseDeviation, sampleAxes_)})
        .reshape(shape_);
  }

 private:
  double samples() const {
    return static_cast<double>(
        abele::elementCount(abele::pick({splitShape_.begin(), splitShape_.end()}, sampleAxes_)));
  }

  Tensor split(const Tensor& x) const {
    abele::poplibs::requireFloats(x, type_, {shape_.begin(), shape_.end()}, "gradient", name_);
    return x.reshape(splitShape_);
  }

  /// Shapes a statistic or a parameter so that it broadcasts along `axes`.
  Tensor spread(const Tensor& values, const Axes& axes) const {
    Sizes shape = splitShape_;
    for (const std::int64_t axis : axes) shape[axis] = 1;
    const std::size_t count = abele::elementCount({shape.begin(), shape.end()});
    check(values.numElements() == count,
          "{}: activations of shape {} need {} values where {} were given", name_, shape_, count,
          values.numElements());
    return values.reshape(shape);
  }

  Tensor sum(const Tensor& x, const Axes& axes) const {
    return spread(popops::reduce(graph_, x, wide_, {axes.begin(), axes.end()},
                                 popops::Operation::ADD, prog_, name_),
                  axes);
  }

  Tensor asVector(const Tensor& x) const {
    return popops::cast(graph_, x.flatten(), type_, prog_, name_);
  }
  Any wide(const Any& x) const { return Cast(x, wide_); }
  Tensor map(const Any& formula, const std::vector<Tensor>& tensors) const {
    return popops::map(graph_, formula, tensors, prog_, name_);
  }

  Graph& graph_;
  Sequence& prog_;
  std::string name_;
  Type type_;
  Type wide_;
  Sizes shape_;
  Sizes splitShape_;
  /// What a statistic is taken over, and what a parameter is the same along.
  Axes sampleAxes_;
  Axes sharingAxes_;
};

std::size_t groupsOf(const Tensor& activations, const Tensor& statistic) {
  return activations.dim(0) == 0 ? 1 : statistic.numElements() / activations.dim(0);
}

}  // namespace

namespace popnn::bn {

Pair batchNormStatistics(Graph& graph, const Tensor& activations, float epsilon, Sequence& prog,
                         bool unbiased, bool /*stableAlgorithm*/, const Type& /*partialsType*/,
                         const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, activations, {}, prog, {debugContext, "batchNormStatistics"}, options)
      .statistics(activations, epsilon, unbiased);
}

Tensor batchNormWhiten(Graph& graph, const Tensor& activations, const Tensor& mean,
                       const Tensor& inverseDeviation, Sequence& prog,
                       const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, activations, {}, prog, {debugContext, "batchNormWhiten"}, options)
      .whiten(activations, mean, inverseDeviation);
}

Pair batchNormalise(Graph& graph, const Tensor& activations, const Tensor& gamma,
                    const Tensor& beta, const Tensor& mean, const Tensor& inverseDeviation,
                    Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, activations, {}, prog, {debugContext, "batchNormalise"}, options)
      .normalise(activations, gamma, beta, mean, inverseDeviation);
}

Pair batchNormParamGradients(Graph& graph, const Tensor& whitened, const Tensor& gradient,
                             Sequence& prog, const Type& /*partialsType*/,
                             const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, whitened, {}, prog, {debugContext, "normParamGradients"}, options)
      .parameterGradients(whitened, gradient);
}

Tensor batchNormGradients(Graph& graph, const Tensor& whitened, const Tensor& gradient,
                          const Tensor& inverseDeviation, const Tensor& gamma, Sequence& prog,
                          const Type& /*partialsType*/, const DebugContext& debugContext,
                          const OptionFlags& options) {
  return Norm(graph, whitened, {}, prog, {debugContext, "batchNormGradients"}, options)
      .inputGradient(whitened, gradient, inverseDeviation, gamma);
}

}  // namespace popnn::bn

namespace popnn::gn {

Pair groupNormStatistics(Graph& graph, const Tensor& activations, float epsilon, Sequence& prog,
                         unsigned groups, bool unbiased, bool /*stableAlgorithm*/,
                         const Type& /*partialsType*/, const DebugContext& debugContext,
                         const OptionFlags& options) {
  return Norm(graph, activations, groups, prog, {debugContext, "groupNormStatistics"}, options)
      .statistics(activations, epsilon, unbiased);
}

Tensor groupNormWhiten(Graph& graph, const Tensor& activations, const Tensor& mean,
                       const Tensor& inverseDeviation, Sequence& prog,
                       const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, activations, groupsOf(activations, mean), prog,
              {debugContext, "groupNormWhiten"}, options)
      .whiten(activations, mean, inverseDeviation);
}

Pair groupNormalise(Graph& graph, const Tensor& activations, const Tensor& gamma,
                    const Tensor& beta, const Tensor& mean, const Tensor& inverseDeviation,
                    Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  return Norm(graph, activations, groupsOf(activations, mean), prog,
              {debugContext, "groupNormalise"}, options)
      .normalise(activations, gamma, beta, mean, inverseDeviation);
}

Pair groupNormParamGradients(Graph& graph, const Tensor& whitened, const Tensor& gradient,
                             Sequence& prog, const Type& partialsType,
                             const DebugContext& debugContext, const OptionFlags& options) {
  return bn::batchNormParamGradients(graph, whitened, gradient, prog, partialsType, debugContext,
                                     options);
}

Tensor groupNormGradients(Graph& graph, const Tensor& whitened, const Tensor& gradient,
                          const Tensor& inverseDeviation, const Tensor& gamma, Sequence& prog,
                          const Type& /*partialsType*/, const DebugContext& debugContext,
                          const OptionFlags& options) {
  return Norm(graph, whitened, groupsOf(whitened, inverseDeviation), prog,
              {debugContext, "groupNormGradients"}, options)
      .inputGradient(whitened, gradient, inverseDeviation, gamma);
}

}  // namespace popnn::gn

namespace poplin {

Pair createNormParams(Graph& graph, const Tensor& activations, const DebugContext& debugContext) {
  const auto create = [&](const char* role) {
    return graph.addVariable(activations.elementType(), {activations.dim(1)},
                             poplar::VariableMappingMethod::LINEAR, {debugContext, role});
  };
  return {create("gamma"), create("beta")};
}

Pair normStatistics(Graph& graph, const Tensor& activations, float epsilon, Sequence& prog,
                    bool unbiased, bool stableAlgorithm, const Type& partialsType,
                    const DebugContext& debugContext) {
  return popnn::bn::batchNormStatistics(graph, activations, epsilon, prog, unbiased,
                                        stableAlgorithm, partialsType, debugContext);
}

Tensor normWhiten(Graph& graph, const Tensor& activations, const Tensor& mean,
                  const Tensor& inverseDeviation, Sequence& prog,
                  const DebugContext& debugContext) {
  return popnn::bn::batchNormWhiten(graph, activations, mean, inverseDeviation, prog, debugContext);
}

Tensor normalise(Graph& graph, const Tensor& whitened, const Tensor& gamma, const Tensor& beta,
                 Sequence& prog, const DebugContext& debugContext) {
  return Norm(graph, whitened, {}, prog, {debugContext, "normalise"})
      .scaleAndShift(whitened, gamma, beta);
}

}  // namespace poplin
