#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "graph/ir/node.hpp"
#include "poplar/Tensor.hpp"

namespace abele {

struct Lowering;

inline constexpr std::string_view onnxDomain = "ai.onnx";
inline constexpr std::string_view graphcoreDomain = "ai.graphcore";
/// Holds our own primitives. A node of this domain may also name any other operator, and then gets
/// its newest definition, whatever the model's opset.
inline constexpr std::string_view ownDomain = "ai.abele";

/// The gradients of an op's outputs. One that no gradient reaches is none.
struct Gradients : Values {
  using Values::Values;
  /// For an operator with one output, whose gradient is then never none.
  operator Value() const { return front(); }

  /// Whether anything would read the gradient of an input. One that is made in vain is pruned.
  std::function<bool(std::size_t input)> isWanted;
};

/// An Operator::makeOp for a class that adds nothing to Op.
template <class T>
std::unique_ptr<Op> makeOpOfClass(const popart::OperatorIdentifier& opid,
                                  const Op::Settings& settings, const Attributes& /*attributes*/) {
  return std::make_unique<T>(opid, settings);
}

/// All there is to know about an operator. It either expands into others, or is a primitive with a
/// shape rule, a lowering and, if anything can be trained through it, a gradient.
struct Operator {
  struct Count {
    int least = 1;
    int most = least;
  };
  static constexpr int any = std::numeric_limits<int>::max();

  /// An input that decides shapes. It must be constant, and becomes an attribute, so that one
  /// definition serves the opsets that have either form.
  struct StaticInput {
    std::size_t index;
    std::string_view attribute;
    /// If it is not constant it stays an input, for `withExtents` to deal with.
    bool mayBeData = false;
  };

  std::string_view name;
  std::string_view domain = onnxDomain;
  /// It serves from this opset until the next definition of its name.
  std::int64_t since = 1;
  Count inputs;
  std::vector<StaticInput> staticInputs;

  std::function<Values(const Node&)> expand;

  std::function<Several<TensorInfo>(const Node&)> infer;
  /// By input, in ordinary ops. None means zero, and autodiff sums away any broadcasting.
  std::function<Values(const Node&, const Gradients&)> gradient;
  std::function<Several<poplar::Tensor>(const Node&, Lowering&)> lower;
  /// The order in memory that it wants for an input, if it cares.
  std::function<std::optional<Axes>(const Node&, std::size_t input)> inputOrder;

  /// Chooses the class of a primitive's ops, for programs that look for one in the IR.
  std::function<std::unique_ptr<Op>(const popart::OperatorIdentifier&, const Op::Settings&,
                                    const Attributes&)>
      makeOp = makeOpOfClass<Op>;

  /// Its outputs may alias its inputs, and cost nothing.
  bool isView = false;
  /// It is a convolution or a matrix product, or is made of them: what 16-bit floats are for.
  bool isProduct = false;
  /// It gives its first input's elements, perhaps in another shape or type.
  bool keepsElements = false;
  /// It works point by point, on inputs that broadcast as NumPy's do.
  bool broadcasts = false;
  /// Of its last input it reads only the shape or the type.
  bool ignoresLastValues = false;
  /// No gradient flows through it, whatever the types.
  bool stopsGradients = false;
  /// It overwrites its first input.
  bool modifiesInput = false;
  /// It does something besides computing its outputs, so it is never pruned, folded or repeated.
  bool hasSideEffect = false;

  /// For each axis of a primitive's input, the axis of the outputs that it becomes entry by entry,
  /// or `noAxis` if the op works along it. Unless set, any element may depend on any other.
  std::function<Axes(const Node&, std::size_t input)> keptAxes;

  // For sizes that are known only at run time (extent.hpp). A primitive that sets nothing here runs
  // at the bound along the axes that it keeps. All else is refused.

  /// An expansion is right whatever the count. A primitive's steps can skip the dead rows of an
  /// axis that it keeps, or else they only move them.
  bool takesLiveRows = false;
  /// Takes the place of all the rest if an input has a live axis, or a static input is data.
  std::function<Values(const Node&)> withExtents = nullptr;
  /// Its last input counts the live rows, and its attributes say where they lie.
  bool isCounted = false;

  bool isPure() const { return !modifiesInput && !hasSideEffect; }

  /// The definition, with one member changed.
  template <class T>
  Operator with(T Operator::* member, std::type_identity_t<T> value = true) const {
    Operator changed = *this;
    changed.*member = std::move(value);
    return changed;
  }
  Operator in(std::string_view other) const { return with(&Operator::domain, other); }
  Operator fromOpset(std::int64_t opset) const { return with(&Operator::since, opset); }
  Operator withStatic(const std::vector<StaticInput>& list) const {
    return with(&Operator::staticInputs, list);
  }
};

/// The gradient of an operator that is constant wherever it is differentiable.
inline Values noGradient(const Node& /*node*/, const Gradients& /*dy*/) { return {}; }

/// The shape rule of an operator whose output is like its first input.
inline TensorInfo likeInput(const Node& node) { return node.input().info(); }
/// The same type, in another shape.
inline TensorInfo inShape(const Node& node, const Shape& shape) {
  return {node.input().type(), shape};
}

inline constexpr std::int64_t noAxis = -1;
/// The kept axes of an operator that keeps the rank, and works along these.
inline Axes allAxesBut(const Node& node, const Axes& worked) {
  Axes axes = axisRange(0, node.input().rank());
  for (const std::int64_t axis : worked) axes[axis] = noAxis;
  return axes;
}
/// Those of one that works along its attribute "axis", or else the last.
inline Axes allButItsAxis(const Node& node, std::size_t /*input*/) {
  return allAxesBut(node, {node.axis(-1)});
}
/// Those of one that works point by point, on inputs that may broadcast.
inline Axes pointByPoint(const Node& node, std::size_t input) {
  std::int64_t rank = 0;
  for (const Value each : node.inputs()) rank = std::max(rank, each ? each.rank() : 0);
  return axisRange(rank - node.input(input).rank(), rank);
}

}  // namespace abele
