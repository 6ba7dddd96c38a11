#include <algorithm>

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"
#include "poplibs/popops/expr_lowering.hpp"
#include "popops/ElementWise.hpp"

namespace popops {
namespace {

using abele::Shape;
using abele::poplibs::check;
using abele::poplibs::ExprLowering;
using abele::program::View;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;

/// One call of map, on its way to being a step.
class MapCall {
 public:
  MapCall(Graph& graph, const std::vector<Tensor>& tensors, const DebugContext& debugContext,
          const OptionFlags& options)
      : graph_(graph),
        name_(abele::stepName(debugContext, "map")),
        lowering_(typesOf(tensors), name_) {
    abele::requireKnownOptions(options,
                               {"enableVectorBroadcastOptimisations", "enableGenerateCodelet",
                                "forceGenerateCodelet", "enableExpressionOptimizations"},
                               name_);
    for (const Tensor& tensor : tensors) {
      broadcastWith(tensors_.emplace_back(abele::viewOf(graph, tensor, name_)).shape());
    }
  }

  Tensor intoNew(const expr::Expr& expression) {
    const poplar::Type type = lowering_.typingOf(expression.node()).type;
    results_.push_back(lowering_.lower(expression.node(), type));
    const Tensor output = abele::addVariable(graph_, type.dataType(), shape_, memoryOrder(), name_);
    outputs_.push_back(abele::viewOf(output));
    return type == output.elementType() ? output : output.reinterpret(type);
  }

  void into(const expr::Expr& expression, const Tensor& output) {
    const View& view = abele::poplibs::writeableView(graph_, output, name_);
    const auto [type, adapts] = lowering_.typingOf(expression.node());
    check(adapts || type == output.elementType(), "{}: the result is {}, but its output is {}",
          name_, type, output.elementType());
    results_.push_back(lowering_.lower(expression.node(), output.elementType()));
    broadcastWith(outputs_.emplace_back(view).shape());
  }

  void appendTo(Sequence& prog) && {
    if (outputs_.empty()) return;
    for (View& output : outputs_) {
      check(output.size() == abele::elementCount(shape_),
            "{}: the result has the shape {}, but its output has {}", name_, shape_,
            output.shape());
      output = output.reshape(shape_);
    }
    std::vector<View> inputs;
    for (const std::size_t i : lowering_.inputs())
      inputs.push_back(tensors_[i].broadcastTo(shape_));
    abele::append(prog, [expression = lowering_.expression(), results = std::move(results_),
                         inputs = std::move(inputs), outputs = std::move(outputs_),
                         name = name_](abele::program::Builder& builder) {
      builder.map(expression, results, inputs, outputs, name);
    });
  }

 private:
  static std::vector<poplar::Type> typesOf(const std::vector<Tensor>& tensors) {
    std::vector<poplar::Type> types(tensors.size());
    std::ranges::transform(tensors, types.begin(), &Tensor::elementType);
    return types;
  }

  void broadcastWith(const Shape& shape) {
    const auto both = abele::broadcastShape(shape_, shape);
    check(both.has_value(), "{}: the shapes {} and {} cannot be broadcast together", name_, shape_,
          shape);
    shape_ = *both;
  }

  abele::Axes memoryOrder() const {
    for (const View& tensor : tensors_) {
      const View full = tensor.broadcastTo(shape_);
      if (!full.isBroadcast()) return full.memoryOrder();
    }
    return abele::axisRange(0, std::ssize(shape_));
  }

  Graph& graph_;
  std::string name_;
  ExprLowering lowering_;
  std::vector<View> tensors_;
  Shape shape_;
  std::vector<abele::program::Expression::Id> results_;
  std::vector<View> outputs_;
};

}  // namespace

std::vector<Tensor> map(Graph& graph, const std::vector<expr::Any>& expressions,
                        const std::vector<Tensor>& tensors, Sequence& prog,
                        const DebugContext& debugContext, const OptionFlags& options) {
  MapCall call(graph, tensors, debugContext, options);
  std::vector<Tensor> outputs;
  outputs.reserve(expressions.size());
  for (const expr::Any& expression : expressions) outputs.push_back(call.intoNew(expression));
  std::move(call).appendTo(prog);
  return outputs;
}

void mapWithOutput(Graph& graph, const std::vector<expr::Any>& expressions,
                   const std::vector<Tensor>& tensors, const std::vector<Tensor>& outputs,
                   Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  check(expressions.size() == outputs.size(), "mapWithOutput: {} expressions have {} outputs",
        expressions.size(), outputs.size());
  MapCall call(graph, tensors, debugContext, options);
  for (std::size_t i = 0; i < outputs.size(); ++i) call.into(expressions[i], outputs[i]);
  std::move(call).appendTo(prog);
}

Tensor map(Graph& graph, const expr::Expr& expression, const std::vector<Tensor>& tensors,
           Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  return map(graph, std::vector<expr::Any>{expression}, tensors, prog, debugContext, options)[0];
}

void mapWithOutput(Graph& graph, const expr::Expr& expression, const std::vector<Tensor>& tensors,
                   const Tensor& output, Sequence& prog, const DebugContext& debugContext,
                   const OptionFlags& options) {
  mapWithOutput(graph, std::vector<expr::Any>{expression}, tensors, std::vector{output}, prog,
                debugContext, options);
}

void mapInPlace(Graph& graph, const expr::Expr& expression, const std::vector<Tensor>& tensors,
                Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  check(!tensors.empty(), "mapInPlace: there is no tensor to write");
  mapWithOutput(graph, expression, tensors, tensors[0], prog, debugContext, options);
}

}  // namespace popops
