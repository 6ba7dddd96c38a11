#include <cmath>
#include <numbers>

#include "poplar/graph_state.hpp"
#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"
#include "poprand/RandomGen.hpp"

namespace poprand {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::DOUBLE;
using poplar::FLOAT;
using poplar::Graph;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using std::numbers::sqrt2;
using namespace popops::expr;

Any word(const Any& x) { return Cast(x, poplar::UNSIGNED_LONGLONG); }

Tensor ownKey(Graph& graph) {
  std::optional<abele::program::View>& key = graph.state()->randomKey;
  if (!key)
    key = abele::viewOf(abele::addVariable(graph, abele::DataType::UINT64, {}, {}, "randomKey"));
  return abele::tensorOf(graph, *key);
}

Tensor keyFrom(Graph& graph, const Tensor& seed, std::uint32_t modifier, Sequence& prog,
               const DebugContext& name) {
  check(seed.elementType() == poplar::UNSIGNED_INT && seed.shape() == std::vector<std::size_t>{2},
        "{}: a seed must be unsigned int [2], not {} {}", name.getPathName(), seed.elementType(),
        seed.shape());
  return popops::map(graph, Random(word(_1) | word(_2) << 32, modifier), {seed[0], seed[1]}, prog,
                     name);
}

/// 64 random bits for each element.
Tensor draw(Graph& graph, const Tensor* seed, std::uint32_t modifier, const Tensor& reference,
            Sequence& prog, const DebugContext& name) {
  Tensor key;
  if (seed != nullptr) {
    key = keyFrom(graph, *seed, modifier, prog, name);
  } else {
    popops::addInPlace(graph, ownKey(graph), 1, prog, name);
    const Tensor replica = graph.addReplicationIndexConstant();
    graph.setTileMapping(replica, 0);
    key = popops::map(graph, Random(_1, word(_2) << 32 | modifier),
                      {ownKey(graph), replica.reshape({})}, prog, name);
  }
  return popops::map(graph, Random(_1, word(_2)),
                     {key, abele::indices(graph, abele::shapeOf(reference))}, prog, name);
}

/// In [0, 1), from the low 32 of the bits.
Any unit(const Any& bits) { return Cast(bits & 0xffffff, FLOAT) * 0x1p-24; }

Any chance(double probability, const DebugContext& name) {
  check(0 <= probability && probability <= 1, "{}: a probability must be from 0 to 1, not {}",
        name.getPathName(), probability);
  return (_1 >> 32) < std::llround(probability * 0x1p32);
}

void requireNormal(const Type& type, double deviation, const DebugContext& name) {
  check(type.isFloatingPoint() && deviation >= 0,
        "{}: it needs a floating-point type and a deviation of 0 or more, not {} and {}",
        name.getPathName(), type, deviation);
}

/// The x for which erf(x) is y: Winitzki's estimate, and two of Newton's steps.
Any inverseErf(const Any& y) {
  constexpr double a = 0.147;
  const Any logarithm = Log1p(-Square(y));
  const Any b = 2 / (std::numbers::pi * a) + logarithm / 2;
  Any x = Signum(y) * Sqrt(Max(Sqrt(Square(b) - logarithm / a) - b, 0));
  for (int step = 0; step < 2; ++step)
    x = x - (Erf(x) - y) * Exp(Square(x)) / (2 * std::numbers::inv_sqrtpi);
  return x;
}

}  // namespace

Tensor uniform(Graph& graph, const Tensor* seed, std::uint32_t modifier, const Tensor& reference,
               const Type& type, double lowest, double highest, Sequence& prog,
               const DebugContext& debugContext) {
  const DebugContext name(debugContext, "uniform");
  const double count = std::floor(highest) - std::ceil(lowest) + 1;
  check(type.isFloatingPoint() ? lowest <= highest : 1 <= count && count <= 0x1p32,
        "{}: cannot draw {} from {} to {}", name.getPathName(), type, lowest, highest);
  const Tensor bits = draw(graph, seed, modifier, reference, prog, name);
  if (type.isFloatingPoint()) {
    const Any value = Clamp(lowest * (1 - unit(_1)) + highest * unit(_1), lowest, highest);
    return popops::map(graph, Cast(value, type), {bits}, prog, name);
  }
  const Any offset = Cast(_1 % std::llround(count), poplar::LONGLONG);
  return popops::map(graph, Cast(offset + std::llround(std::ceil(lowest)), type), {bits}, prog,
                     name);
}

Tensor normal(Graph& graph, const Tensor* seed, std::uint32_t modifier, const Tensor& reference,
              const Type& type, double mean, double deviation, Sequence& prog,
              const DebugContext& debugContext) {
  const DebugContext name(debugContext, "normal");
  requireNormal(type, deviation, name);
  // Box and Muller's transform.
  const Any z = Sqrt(-2 * Log(1 - unit(_1))) * Cos(2 * std::numbers::pi * unit(_1 >> 32));
  return popops::map(graph, Cast(mean + deviation * z, type),
                     {draw(graph, seed, modifier, reference, prog, name)}, prog, name);
}

Tensor truncatedNormal(Graph& graph, const Tensor* seed, std::uint32_t modifier,
                       const Tensor& reference, const Type& type, double mean, double deviation,
                       double alpha, Sequence& prog, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "truncatedNormal");
  requireNormal(type, deviation, name);
  check(alpha > 0, "{}: alpha must be above 0, not {}", name.getPathName(), alpha);
  const Any inOpenRange = 2 * Cast(unit(_1), DOUBLE) - (1 - 0x1p-24);
  const Any z = Clamp(sqrt2 * inverseErf(inOpenRange * std::erf(alpha / sqrt2)), -alpha, alpha);
  return popops::map(graph, Cast(mean + deviation * z, type),
                     {draw(graph, seed, modifier, reference, prog, name)}, prog, name);
}

Tensor bernoulli(Graph& graph, const Tensor* seed, std::uint32_t modifier, const Tensor& reference,
                 const Type& type, double probability, Sequence& prog,
                 const DebugContext& debugContext) {
  const DebugContext name(debugContext, "bernoulli");
  const Any value = Cast(chance(probability, name), type);
  return popops::map(graph, value, {draw(graph, seed, modifier, reference, prog, name)}, prog,
                     name);
}

Tensor dropout(Graph& graph, const Tensor* seed, std::uint32_t modifier, const Tensor& input,
               const Tensor& reference, double keepProbability, double scale, Sequence& prog,
               const DebugContext& debugContext) {
  const DebugContext name(debugContext, "dropout");
  const poplar::Type type = input.elementType();
  check(input.shape() == reference.shape() && type.isFloatingPoint(),
        "{}: the input must be floating point and of the reference's shape {}, but is {} {}",
        name.getPathName(), reference.shape(), type, input.shape());
  const Any value = Select(Cast(Cast(_2, abele::poplibs::widened(type)) * scale, type), 0,
                           chance(keepProbability, name));
  return popops::map(graph, value, {draw(graph, seed, modifier, reference, prog, name), input},
                     prog, name);
}

void setSeed(Graph& graph, const Tensor& seed, std::uint32_t modifier, Sequence& prog,
             const DebugContext& debugContext) {
  const DebugContext name(debugContext, "setSeed");
  const Tensor key = keyFrom(graph, seed, modifier, prog, name);
  prog.add(poplar::program::Copy(key, ownKey(graph), false, name));
  abele::append(prog, [key, name](abele::program::Builder& b) {
    b.compute(abele::program::SetFloatBehaviour{}, {abele::viewOf(key)}, {}, name.getPathName());
  });
}

}  // namespace poprand
