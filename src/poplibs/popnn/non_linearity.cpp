#include <algorithm>
#include <array>
#include <istream>
#include <numbers>
#include <ostream>

#include "poplibs/checks.hpp"
#include "poplibs/softmax.hpp"
#include "popnn/LogSoftmax.hpp"
#include "popnn/NonLinearity.hpp"
#include "popnn/NonLinearityDefUtil.hpp"
#include "popops/ElementWise.hpp"

namespace popnn {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;
using namespace popops::expr;

// (1 + tanh u) / 2 is sigmoid(2 u), which does not cancel in the negative tail.
constexpr double geluAlpha = 0.7978845608;
constexpr double geluBeta = 0.044715;

Any geluGate(const Any& x) {
  return Sigmoid(x * (2 * geluAlpha + 2 * geluAlpha * geluBeta * (x * x)));
}

/// x * gate(x) has slopes at x and -x that add up to 1. Only for x <= 0 is 1 - gate accurate.
Any mirrored(const Any& slopeBelowZero, const Any& x) {
  return Select(1 - slopeBelowZero, slopeBelowZero, x > 0);
}

Any geluGradient(const Any& input, const Any& dy) {
  // The gate is exactly 0 below this bound, and the cube must not overflow.
  const Any x = Max(-Abs(input), -30);
  const Any gate = geluGate(x);
  const Any inner = 2 * geluAlpha + 6 * geluAlpha * geluBeta * (x * x);
  return dy * mirrored(gate * (1 + x * inner * (1 - gate)), input);
}

Any swishGradient(const Any& input, const Any& dy) {
  const Any x = -Abs(input);
  return dy * mirrored(Sigmoid(x) * (1 + x * (1 - Sigmoid(x))), input);
}

Any geluErfGradient(const Any& x, const Any& dy) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  return dy * (0.5 * Erfc(x * (-1 / sqrt2)) + x * (inv_sqrtpi / sqrt2) * Exp(-0.5 * (x * x)));
}

/// The softmaxes have no formulas, since they are not element-wise.
struct Definition {
  const char* name;
  Any (*forward)(const Any& x);
  /// Of the input or the output, as NonLinearityType says.
  Any (*gradient)(const Any& activation, const Any& dy);
};

/// In the order of NonLinearityType.
constexpr auto definitions = std::to_array<Definition>({
    {"sigmoid", Sigmoid, [](const Any& y, const Any& dy) { return dy * (y * (1 - y)); }},
    {"hard_sigmoid", [](const Any& x) -> Any { return Clamp((x + 2.5) * 0.2, 0, 1); },
     [](const Any& x, const Any& dy) -> Any { return Select(dy * 0.2, 0, Abs(x) <= 2.5); }},
    {"relu", [](const Any& x) -> Any { return Max(x, 0); },
     [](const Any& y, const Any& dy) -> Any { return Select(dy, 0, y > 0); }},
    {"tanh", Tanh, [](const Any& y, const Any& dy) { return dy * ((1 - y) * (1 + y)); }},
    {"gelu", [](const Any& x) { return x * geluGate(x); }, geluGradient},
    {"gelu_erf", GeluErf, geluErfGradient},
    {"swish", [](const Any& x) { return x * Sigmoid(x); }, swishGradient},
    {"softmax"},
    {"softmax_stable"},
    {"softmax_scaled"},
});

const Definition& definitionOf(NonLinearityType type) {
  const auto index = static_cast<std::size_t>(type);
  check(index < definitions.size(), "{} is not a NonLinearityType", index);
  return definitions[index];
}

float scalingOf(NonLinearityType type) {
  return type == NonLinearityType::SOFTMAX_SCALED ? SOFTMAX_SCALING : 1;
}

std::int64_t lastAxis(const Tensor& x) { return std::int64_t{x.rank()} - 1; }

/// The type that the formulas are evaluated in.
poplar::Type workingType(NonLinearityType type, const Tensor& x) {
  // It rounds nothing.
  if (type == NonLinearityType::RELU) return x.elementType();
  check(x.elementType().isFloatingPoint(), "{}: the input must be floating point, not {}",
        asString(type), x.elementType());
  return abele::poplibs::widened(x.elementType());
}

void overwrite(Graph& graph, const Tensor& x, const Tensor& result, Sequence& prog,
               const DebugContext& debugContext) {
  popops::mapWithOutput(graph, _1, {result}, x, prog, debugContext);
}

}  // namespace

const char* asString(NonLinearityType type) { return definitionOf(type).name; }

std::ostream& operator<<(std::ostream& stream, NonLinearityType type) {
  return stream << asString(type);
}

std::istream& operator>>(std::istream& stream, NonLinearityType& type) {
  std::string word;
  stream >> word;
  const auto* found =
      std::ranges::find_if(definitions, [&](const Definition& each) { return each.name == word; });
  check(found != definitions.end(), "'{}' is not a non-linearity; examples are relu and gelu_erf",
        word);
  type = static_cast<NonLinearityType>(found - definitions.begin());
  return stream;
}

Tensor nonLinearity(Graph& graph, NonLinearityType type, const Tensor& x, Sequence& prog,
                    const DebugContext& debugContext) {
  const Definition& definition = definitionOf(type);
  if (definition.forward == nullptr) {
    return abele::poplibs::softmax(graph, x, lastAxis(x), prog, debugContext, scalingOf(type));
  }
  const Any y = definition.forward(Cast(_1, workingType(type, x)));
  return popops::map(graph, Cast(y, x.elementType()), {x}, prog, {debugContext, definition.name});
}

Tensor nonLinearity(Graph& graph, NonLinearityType type, const Tensor& x, float& scaling,
                    Sequence& prog, const DebugContext& debugContext) {
  scaling = scalingOf(type);
  return nonLinearity(graph, type, x, prog, debugContext);
}

void nonLinearityInPlace(Graph& graph, NonLinearityType type, const Tensor& x, Sequence& prog,
                         const DebugContext& debugContext) {
  overwrite(graph, x, nonLinearity(graph, type, x, prog, debugContext), prog,
            {debugContext, asString(type)});
}

void nonLinearityInPlace(Graph& graph, NonLinearityType type, const Tensor& x, float& scaling,
                         Sequence& prog, const DebugContext& debugContext) {
  scaling = scalingOf(type);
  nonLinearityInPlace(graph, type, x, prog, debugContext);
}

Tensor nonLinearityInputGradient(Graph& graph, NonLinearityType type, const Tensor& activation,
                                 const Tensor& outputGradient, Sequence& prog,
                                 const DebugContext& debugContext) {
  const Definition& definition = definitionOf(type);
  const DebugContext name(debugContext, fmt::format("{}Gradient", definition.name));
  check(activation.shape() == outputGradient.shape() &&
            activation.elementType() == outputGradient.elementType(),
        "{}: the activation is {} {}, but the gradient is {} {}", name.getPathName(),
        activation.elementType(), activation.shape(), outputGradient.elementType(),
        outputGradient.shape());
  if (definition.gradient == nullptr) {
    return abele::poplibs::softmaxGradient(graph, activation, outputGradient, lastAxis(activation),
                                           prog, debugContext);
  }
  const poplar::Type working = workingType(type, activation);
  const Any dx = definition.gradient(Cast(_1, working), Cast(_2, working));
  return popops::map(graph, Cast(dx, activation.elementType()), {activation, outputGradient}, prog,
                     name);
}

Tensor logSoftmax(Graph& graph, const Tensor& x, Sequence& prog, const DebugContext& debugContext) {
  return abele::poplibs::logSoftmax(graph, x, lastAxis(x), prog, debugContext);
}

void logSoftmaxInPlace(Graph& graph, const Tensor& x, Sequence& prog,
                       const DebugContext& debugContext) {
  overwrite(graph, x, logSoftmax(graph, x, prog, debugContext), prog, {debugContext, "logSoftmax"});
}

}  // namespace popnn
