#include "popops/Loop.hpp"

#include <limits>

#include "poplibs/checks.hpp"
#include "popops/AllTrue.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Fill.hpp"
#include "popops/Reduce.hpp"

namespace popops {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::Tensor;
using poplar::program::Sequence;

Sequence countedLoop(Graph& graph, std::size_t begin, std::size_t end, std::size_t step,
                     const CountedLoopBodyType& body, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "countedLoop");
  check(step > 0 && begin <= end && end <= std::numeric_limits<unsigned>::max(),
        "{}: an unsigned int cannot count from {} up to {} in steps of {}", name.getPathName(),
        begin, end, step);
  const Tensor index =
      abele::addVariable(graph, abele::DataType::UINT32, {1}, {0}, name.getPathName());
  Sequence turn{body(index)};
  addInPlace(graph, index, static_cast<unsigned>(step), turn, name);
  Sequence loop;
  fill(graph, index, loop, begin, name);
  loop.add(poplar::program::Repeat(begin == end ? 0 : (end - begin - 1) / step + 1, turn, name));
  return loop;
}

Sequence countedForLoop(Graph& graph, const Tensor& count, int begin, const Tensor& limit, int step,
                        const poplar::program::Program& body, const DebugContext& debugContext) {
  const DebugContext name(debugContext, "countedForLoop");
  const poplar::Type type = count.elementType();
  check((type == poplar::INT || type == poplar::UNSIGNED_INT) && limit.elementType() == type &&
            count.numElements() == 1 && limit.numElements() == 1,
        "{}: the count and the limit must both be one int or one unsigned int, not {} {} and {} {}",
        name.getPathName(), type, count.shape(), limit.elementType(), limit.shape());
  // As ints, since an unsigned count may step down.
  const Tensor counter = count.reshape({}).reinterpret(poplar::INT);
  Sequence test;
  const Tensor goesOn = neq(graph, counter, limit.reshape({}).reinterpret(poplar::INT), test, name);
  Sequence turn{body};
  addInPlace(graph, counter, step, turn, name);
  Sequence loop;
  fill(graph, counter, loop, begin, name);
  loop.add(poplar::program::RepeatWhileTrue(test, goesOn, turn, name));
  return loop;
}

Sequence countedForLoop(Graph& graph, int begin, const Tensor& limit, int step,
                        const poplar::program::Program& body, const DebugContext& debugContext) {
  return countedForLoop(graph, graph.clone(limit, debugContext), begin, limit, step, body,
                        debugContext);
}

Tensor allTrue(Graph& graph, const Tensor& tensor, Sequence& prog,
               const DebugContext& debugContext) {
  const DebugContext name(debugContext, "allTrue");
  check(tensor.elementType() == poplar::BOOL, "{}: the tensor must be bool, not {}",
        name.getPathName(), tensor.elementType());
  return reduce(graph, tensor.flatten(), {0}, Operation::LOGICAL_AND, prog, name);
}

}  // namespace popops
