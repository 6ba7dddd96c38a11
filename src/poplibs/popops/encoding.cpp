#include "popops/Encoding.hpp"

#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"

namespace popops {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;
using namespace expr;

void encode(Graph& graph, const Tensor& indices, const Tensor& encoded, Sequence& prog,
            const Operand& on, const Operand& off, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "encodeOneHot");
  check(encoded.rank() == 2 && indices.numElements() == encoded.dim(0) &&
            !indices.elementType().isFloatingPoint(),
        "{}: an output of shape {} needs two dimensions and an integer for each row, but the "
        "indices are {} {}",
        name.getPathName(), encoded.shape(), indices.elementType(), indices.shape());
  std::vector tensors{indices.flatten().expand({1}),
                      abele::indices(graph, {abele::shapeOf(encoded)[1]})};
  const Any ifOn = Cast(on.bind(tensors), encoded.elementType());
  const Any ifOff = Cast(off.bind(tensors), encoded.elementType());
  mapWithOutput(graph, Select(ifOn, ifOff, Cast(_1, poplar::LONGLONG) == _2), tensors, encoded,
                prog, name);
}

}  // namespace

void encodeOneHot(Graph& graph, const Tensor& indices, const Tensor& encoded, Sequence& prog,
                  const DebugContext& debugContext) {
  encode(graph, indices, encoded, prog, 1, 0, debugContext);
}

void encodeOneHot(Graph& graph, const Tensor& indices, const Tensor& encoded, Sequence& prog,
                  const Tensor& on, const Tensor& off, const DebugContext& debugContext) {
  encode(graph, indices, encoded, prog, on, off, debugContext);
}

void iota(Graph& graph, const Tensor& tensor, long long start, Sequence& prog,
          const DebugContext& debugContext) {
  mapWithOutput(graph, Cast(_1 + start, tensor.elementType()),
                {abele::indices(graph, abele::shapeOf(tensor))}, tensor, prog,
                {debugContext, "iota"});
}

}  // namespace popops
