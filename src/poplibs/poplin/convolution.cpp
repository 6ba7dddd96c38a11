// ConvParams says more than a step's Window. Truncations and flips become views, the paddings of
// input and kernel and the output's truncation add up to one padding, and what is left is done by
// copying between zeros.

#include "poplin/Convolution.hpp"

#include <algorithm>

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"
#include "poplibs/poplin/common.hpp"
#include "popops/ElementWise.hpp"

namespace poplin {
namespace {

using namespace abele;
using namespace abele::poplibs;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;
using program::View;
using program::Window;
using Pass = program::Conv::Pass;

/// The first field axis of activations and of weights, whose groups are joined to their outputs.
constexpr std::int64_t fieldAxis = 2;

template <class T>
Shape toShape(const std::vector<T>& values) {
  return {values.begin(), values.end()};
}

Shape joinShape(const std::vector<std::size_t>& leading, const std::vector<std::size_t>& field) {
  return concatenated(toShape(leading), toShape(field));
}

Shape inputShape(const ConvParams& p) {
  return joinShape({p.batchSize, p.getNumInputChans()}, p.inputFieldShape);
}

Shape outputShape(const ConvParams& p) {
  return joinShape({p.batchSize, p.getNumOutputChans()}, p.getOutputFieldShape());
}

Shape groupedWeightShape(const ConvParams& p) {
  return joinShape({p.numConvGroups, p.outputChannelsPerConvGroup, p.inputChannelsPerConvGroup},
                   p.kernelShape);
}

Shape weightShape(const ConvParams& p) {
  return joinShape({p.getNumOutputChans(), p.inputChannelsPerConvGroup}, p.kernelShape);
}

Shape fieldOf(const Shape& shape) { return {shape.begin() + fieldAxis, shape.end()}; }

View trimmed(View view, const std::vector<unsigned>& lower, const std::vector<unsigned>& upper) {
  for (std::size_t i = 0; i < lower.size(); ++i) {
    view = view.slice(fieldAxis + i, lower[i], view.shape()[fieldAxis + i] - upper[i]);
  }
  return view;
}

View truncatedAndFlipped(const View& whole, const ConvParams::InputTransform& transform) {
  View view = trimmed(whole, transform.truncationLower, transform.truncationUpper);
  for (std::size_t i = 0; i < transform.flip.size(); ++i) {
    if (transform.flip[i]) view = view.reverse(fieldAxis + i);
  }
  return view;
}

/// [G, Co, Ci, kernel...] becomes [G, Ci, Co, kernel...], with the kernel reversed.
View transposedAndFlipped(View weights) {
  for (std::int64_t axis = 3; axis < weights.rank(); ++axis) weights = weights.reverse(axis);
  return weights.moveAxis(1, 2);
}

View joinGroups(const View& weights) {
  const Shape& shape = weights.shape();
  return weights.reshape(concatenated({shape[0] * shape[1]}, {shape.begin() + 2, shape.end()}));
}

/// The window of the truncated and flipped kernel over the truncated, flipped and dilated input.
/// Its padding may be negative.
Window windowOf(const ConvParams& params) {
  const ConvParams::OutputTransform& output = params.outputTransform;
  Window window{.stride = toShape(output.stride),
                .dilation = toShape(params.kernelTransform.dilation)};
  for (unsigned axis = 0; axis < params.getNumFieldDims(); ++axis) {
    const auto padding = [&](const ConvParams::InputTransform& t, bool lower) -> std::int64_t {
      return lower != t.flip[axis] ? t.paddingLower[axis] : t.paddingUpper[axis];
    };
    const auto net = [&](bool lower) {
      return padding(params.inputTransform, lower) - padding(params.kernelTransform, lower);
    };
    window.kernel.push_back(params.getTruncatedKernelSize(axis));
    window.padLower.push_back(net(true) - output.truncationLower[axis]);
    window.padUpper.push_back(net(false) - output.truncationUpper[axis]);
  }
  return window;
}

/// Appends the steps of one call.
class Lowering {
 public:
  Lowering(Graph& graph, const ConvParams& params, Sequence& prog, std::string name)
      : graph_(graph),
        params_(params),
        prog_(prog),
        name_(std::move(name)),
        type_(productType(params.inputType, params.outputType, name_)),
        window_(windowOf(params)) {}

  View operand(const Tensor& tensor, const Shape& shape, std::string_view role) {
    requireFloats(tensor, params_.inputType, shape, role, name_);
    return viewOf(graph_, withType(graph_, tensor, type_, prog_, name_), name_);
  }

  Tensor result(const View& view) {
    return withType(graph_, tensorOf(graph_, view), params_.outputType, prog_, name_);
  }

  /// `weights` are grouped. If they are a transposed view, the step reads their variable as it is.
  View output(const View& input, const View& weights, bool transposed) {
    const Shape shape = outputShape(params_);
    if (isZero(input)) return activationsOfZeros(shape);
    const auto isOne = [](unsigned step) { return step == 1; };
    if (std::ranges::all_of(params_.outputTransform.stride, isOne) &&
        (transposed || !std::ranges::all_of(params_.inputTransform.dilation, isOne))) {
      return outputAsInputGradient(input, weights, shape);
    }
    const View source = windowedInput(input);
    const View kernel = truncatedAndFlipped(joinGroups(weights), params_.kernelTransform);
    const Shape inner =
        concatenated({shape[0], shape[1]}, outputField(fieldOf(source.shape()), window_, name_));
    return placed(convolved(Pass::Forward, source, kernel, inner), shape,
                  toShape(params_.outputTransform.paddingLower));
  }

  View weightGradient(const View& gradient, const View& input) {
    const Shape shape = weightShape(params_);
    const ConvParams::OutputTransform& output = params_.outputTransform;
    const auto zeros = [&] { return zeroed(createConvWeights(graph_, type_, shape, name_)); };
    if (isZero(input)) return zeros();

    const ConvParams::InputTransform& transform = params_.kernelTransform;
    const View source = windowedInput(input);
    View inner =
        convolved(Pass::WeightGradient, trimmed(gradient, output.paddingLower, output.paddingUpper),
                  source, concatenated({shape[0], shape[1]}, window_.kernel));
    if (inner.shape() == shape && std::ranges::count(transform.flip, true) == 0) return inner;
    View whole = zeros();
    copy(inner, truncatedAndFlipped(whole, transform));
    return whole;
  }

 private:
  /// Whether nothing is left of the input, the kernel or the output to compute with.
  bool isZero(const View& input) const {
    const ConvParams::OutputTransform& output = params_.outputTransform;
    for (unsigned axis = 0; axis < params_.getNumFieldDims(); ++axis) {
      if (params_.getTruncatedInputSize(axis) == 0 || window_.kernel[axis] == 0 ||
          params_.getOutputSize(axis) == output.paddingLower[axis] + output.paddingUpper[axis]) {
        return true;
      }
    }
    return input.size() == 0;
  }

  /// Applies the input's transform, but for the padding that stays in `window_`.
  View windowedInput(const View& input) {
    const View kept = truncatedAndFlipped(input, params_.inputTransform);
    const Shape steps = toShape(params_.inputTransform.dilation);
    Shape shape = kept.shape();
    for (std::size_t i = 0; i < steps.size(); ++i)
      shape[fieldAxis + i] = (shape[fieldAxis + i] - 1) * steps[i] + 1;
    return withoutNegativePadding(placed(kept, shape, Shape(steps.size()), steps), window_);
  }

  /// A convolution of a dilated input is the input gradient of a strided one, which skips the
  /// zeros.
  View outputAsInputGradient(const View& input, const View& weights, const Shape& shape) {
    Shape inner = shape;
    Shape start = toShape(params_.outputTransform.paddingLower);
    window_.stride = toShape(params_.inputTransform.dilation);
    ConvParams::InputTransform mirrored = params_.kernelTransform;
    std::swap(mirrored.truncationLower, mirrored.truncationUpper);
    for (unsigned axis = 0; axis < params_.getNumFieldDims(); ++axis) {
      // More padding than the kernel's reach only adds zeros to the output.
      const std::int64_t reach = (window_.kernel[axis] - 1) * window_.dilation[axis];
      const std::int64_t lower = reach - window_.padLower[axis];
      const std::int64_t upper = reach - window_.padUpper[axis];
      const std::int64_t zerosBefore = std::max<std::int64_t>(-lower, 0);
      const std::int64_t zerosAfter =
          std::max<std::int64_t>(-upper - (window_.stride[axis] - 1), 0);
      window_.padLower[axis] = std::max<std::int64_t>(lower, 0);
      window_.padUpper[axis] = std::max<std::int64_t>(upper, 0);
      start[axis] += zerosBefore;
      inner[fieldAxis + axis] -=
          start[axis] + zerosAfter + params_.outputTransform.paddingUpper[axis];
      if (inner[fieldAxis + axis] <= 0) return activationsOfZeros(shape);
    }
    const View kernel = truncatedAndFlipped(joinGroups(transposedAndFlipped(weights)), mirrored);
    return placed(convolved(Pass::InputGradient, truncatedAndFlipped(input, params_.inputTransform),
                            kernel, inner),
                  shape, start);
  }

  View convolved(Pass pass, const View& first, const View& second, const Shape& shape) {
    const program::Conv conv{pass, window_, static_cast<std::int64_t>(params_.numConvGroups)};
    return viewOf(convolve(graph_, conv, tensorOf(graph_, first), tensorOf(graph_, second), shape,
                           prog_, name_));
  }

  /// The activations among zeros, from `start` on and `steps` apart.
  View placed(const View& activations, const Shape& shape, const Shape& start,
              const Shape& steps = {}) {
    if (activations.shape() == shape) return activations;
    View whole = activationsOfZeros(shape);
    View part = whole;
    for (std::size_t i = 0; i < start.size(); ++i) {
      const std::int64_t step = steps.empty() ? 1 : steps[i];
      const std::int64_t last = start[i] + (activations.shape()[fieldAxis + i] - 1) * step;
      part = part.slice(fieldAxis + i, start[i], last + 1, step);
    }
    copy(activations, part);
    return whole;
  }

  View activationsOfZeros(const Shape& shape) {
    return zeroed(createConvActivations(graph_, type_, shape, name_));
  }

  View zeroed(const Tensor& tensor) {
    append(prog_, [view = viewOf(tensor), name = name_](program::Builder& builder) {
      builder.fill(view, 0, name);
    });
    return viewOf(tensor);
  }

  void copy(const View& source, const View& destination) {
    append(prog_, [source, destination, name = name_](program::Builder& builder) {
      builder.copy(source, destination, name);
    });
  }

  Graph& graph_;
  const ConvParams& params_;
  Sequence& prog_;
  std::string name_;
  poplar::Type type_;
  Window window_;
};

/// Returns the name for the call's steps.
std::string checkCall(const ConvParams& params, const DebugContext& debugContext,
                      const OptionFlags& options, std::string_view call) {
  std::string name = stepName(debugContext, call);
  params.validate();
  checkPlannerOptions(options, name);
  return name;
}

std::int64_t countChannels(const Tensor& activations, const std::string& name) {
  check(activations.rank() >= 2, "{}: the activations must be [batch, channels, field...], not {}",
        name, shapeOf(activations));
  return shapeOf(activations)[1];
}

}  // namespace

Tensor createInput(Graph& graph, const ConvParams& params, const DebugContext& debugContext,
                   const OptionFlags& options, PlanningCache*) {
  const std::string name = checkCall(params, debugContext, options, "createInput");
  return createConvActivations(graph, params.inputType, inputShape(params), name);
}

Tensor createWeights(Graph& graph, const ConvParams& params, const DebugContext& debugContext,
                     const OptionFlags& options, PlanningCache*) {
  const std::string name = checkCall(params, debugContext, options, "createWeights");
  const Tensor weights = createConvWeights(graph, params.inputType, weightShape(params), name);
  return tensorOf(graph, viewOf(weights).reshape(groupedWeightShape(params)));
}

Tensor createBiases(Graph& graph, const Tensor& activations, const DebugContext& debugContext) {
  const std::string name = stepName(debugContext, "createBiases");
  return addVariable(graph, viewOf(activations).type(), {countChannels(activations, name)}, {0},
                     name);
}

Tensor convolution(Graph& graph, const Tensor& input, const Tensor& weights,
                   const ConvParams& params, bool transposeAndFlipWeights, Sequence& prog,
                   const DebugContext& debugContext, const OptionFlags& options, PlanningCache*) {
  Lowering lowering(graph, params, prog, checkCall(params, debugContext, options, "convolution"));
  Shape shape = groupedWeightShape(params);
  if (transposeAndFlipWeights) std::swap(shape[1], shape[2]);
  const View source = lowering.operand(input, inputShape(params), "input");
  const View kernel = lowering.operand(weights, shape, "weights");
  return lowering.result(
      lowering.output(source, transposeAndFlipWeights ? transposedAndFlipped(kernel) : kernel,
                      transposeAndFlipWeights));
}

Tensor calculateWeightDeltas(Graph& graph, const Tensor& outputGradient, const Tensor& input,
                             const ConvParams& params, Sequence& prog,
                             const DebugContext& debugContext, const OptionFlags& options,
                             PlanningCache*) {
  Lowering lowering(graph, params, prog,
                    checkCall(params, debugContext, options, "calculateWeightDeltas"));
  const View gradient = lowering.operand(outputGradient, outputShape(params), "output gradient");
  const View source = lowering.operand(input, inputShape(params), "input");
  return lowering.result(
      lowering.weightGradient(gradient, source).reshape(groupedWeightShape(params)));
}

void addBias(Graph& graph, const Tensor& activations, const Tensor& biases, Sequence& prog,
             const DebugContext& debugContext) {
  const std::string name = stepName(debugContext, "addBias");
  requireFloats(biases, activations.elementType(), {countChannels(activations, name)}, "biases",
                name);
  const Tensor total = tensorOf(graph, channelsLast(viewOf(graph, activations, name)));
  popops::addInPlace(graph, total, biases, prog, name);
}

}  // namespace poplin
