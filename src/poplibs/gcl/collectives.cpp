#include "gcl/Collectives.hpp"

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"
#include "popops/ElementWise.hpp"

namespace gcl {
namespace {

using abele::Axes;
using abele::DataType;
using abele::Shape;
using abele::poplibs::check;
using abele::program::Builder;
using abele::program::Collective;
using abele::program::Reducer;
using abele::program::View;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;
using Peers = std::vector<std::vector<int>>;

/// One call: the place that it appends to, and each replica's group.
class Call {
 public:
  Call(std::string_view function, Graph& graph, Sequence& prog, const CommGroup& group,
       const DebugContext& debugContext)
      : function_(function),
        graph_(graph),
        prog_(prog),
        name_(abele::stepName(debugContext, function)) {
    const int replicas = static_cast<int>(graph.getReplicationFactor());
    const unsigned size = group.replicaGroupSize > 0 ? group.replicaGroupSize : replicas;
    check(group.type == CommGroupType::ALL ? size == replicas : replicas % size == 0,
          "{}: {} replicas cannot form {} of {}", function, replicas,
          group.type == CommGroupType::ALL ? "one group" : "groups", size);
    const bool orthogonal = group.type == CommGroupType::ORTHOGONAL;
    const int stride = orthogonal ? replicas / size : 1;
    groups.resize(replicas);
    for (int replica = 0; replica < replicas; ++replica) {
      const int first = orthogonal ? replica % stride : replica - replica % size;
      for (int i = 0; i < size; ++i) groups[replica].push_back(first + i * stride);
    }
  }

  std::int64_t groupSize() const { return std::ssize(groups[0]); }
  const View& view(const Tensor& tensor) const { return abele::viewOf(graph_, tensor, function_); }

  Tensor allocate(const Tensor& like, const Shape& shape, const Axes& order) const {
    return abele::addVariable(graph_, view(like).type(), shape, order, name_)
        .reinterpret(like.elementType());
  }
  Tensor allocate(const Tensor& like) const {
    return allocate(like, view(like).shape(), view(like).memoryOrder());
  }

  /// Sides of one shape are walked in the order in which the output lies in memory.
  void append(const Collective& collective, const View& input, const View& output) const {
    const Axes order = output.memoryOrder();
    const bool isAlike = input.shape() == output.shape();
    abele::append(prog_, [=, name = name_](Builder& builder) {
      builder.collective(collective, isAlike ? input.permute(order) : input,
                         isAlike ? output.permute(order) : output, name);
    });
  }

  void reduce(Collective::Kind kind, CollectiveOperator op, const Tensor& data,
              const View& output) const {
    const DataType type = view(data).type();
    const bool logical =
        op == CollectiveOperator::LOGICAL_AND || op == CollectiveOperator::LOGICAL_OR;
    check(logical == (type == DataType::BOOL),
          "{}: the logical operators take bool and the others numbers, but the data is {}",
          function_, data.elementType());
    check(op != CollectiveOperator::MEAN || isFloat(type), "{}: MEAN takes floats, not {}",
          function_, data.elementType());
    const Tensor terms =
        op == CollectiveOperator::SQUARE_ADD ? popops::square(graph_, data, prog_, name_) : data;
    append({kind, groups, reducerOf(op), op == CollectiveOperator::MEAN}, view(terms), output);
  }

  Peers groups;

 private:
  static Reducer reducerOf(CollectiveOperator op) {
    switch (op) {
      case CollectiveOperator::MUL: return Reducer::Multiply;
      case CollectiveOperator::MIN:
      case CollectiveOperator::LOGICAL_AND: return Reducer::Min;
      case CollectiveOperator::MAX:
      case CollectiveOperator::LOGICAL_OR: return Reducer::Max;
      default: return Reducer::Add;
    }
  }

  std::string_view function_;
  Graph& graph_;
  Sequence& prog_;
  std::string name_;
};

}  // namespace

void allReduceToDestinationCrossReplica(Graph& graph, const Tensor& data, const Tensor& destination,
                                        CollectiveOperator op, Sequence& prog,
                                        const CommGroup& group, const DebugContext& debugContext,
                                        const OptionFlags& /*options*/) {
  const Call call("allReduce", graph, prog, group, debugContext);
  const View& output = abele::poplibs::writeableView(graph, destination, "allReduce");
  check(data.shape() == destination.shape() && data.elementType() == destination.elementType(),
        "allReduce: the data is {} {}, but the destination is {} {}", data.elementType(),
        data.shape(), destination.elementType(), destination.shape());
  if (op == CollectiveOperator::LOCAL) {
    prog.add(poplar::program::Copy(data, destination, false, debugContext));
  } else {
    call.reduce(Collective::Kind::AllReduce, op, data, output);
  }
}

void allReduceInPlaceCrossReplica(Graph& graph, const Tensor& data, CollectiveOperator op,
                                  Sequence& prog, const CommGroup& group,
                                  const DebugContext& debugContext, const OptionFlags& options) {
  allReduceToDestinationCrossReplica(graph, data, data, op, prog, group, debugContext, options);
}

Tensor allReduceCrossReplica(Graph& graph, const Tensor& data, CollectiveOperator op,
                             Sequence& prog, const CommGroup& group,
                             const DebugContext& debugContext, const OptionFlags& options) {
  Tensor result = Call("allReduce", graph, prog, group, debugContext).allocate(data);
  allReduceToDestinationCrossReplica(graph, data, result, op, prog, group, debugContext, options);
  return result;
}

Tensor reduceScatterCrossReplica(Graph& graph, const Tensor& data, CollectiveOperator op,
                                 Sequence& prog, const CommGroup& group,
                                 const DebugContext& debugContext, const OptionFlags& /*options*/) {
  const Call call("reduceScatter", graph, prog, group, debugContext);
  check(data.rank() == 1, "reduceScatter: the data must have rank 1, not the shape {}",
        data.shape());
  const std::int64_t size = call.view(data).size();
  const std::int64_t part = abele::ceilDiv(size, call.groupSize());
  const abele::Array zeros(call.view(data).type(), {part * call.groupSize() - size});
  const Tensor padded =
      concat(data, abele::addConstant(graph, zeros, "padding").reinterpret(data.elementType()));
  check(op != CollectiveOperator::LOCAL, "reduceScatter: the operator LOCAL is not supported");
  Tensor result = call.allocate(data, {part}, {0});
  call.reduce(Collective::Kind::ReduceScatter, op, padded, call.view(result));
  return result;
}

Tensor allGatherCrossReplica(Graph& graph, const Tensor& data, Sequence& prog,
                             const CommGroup& group, const DebugContext& debugContext,
                             const OptionFlags& /*options*/) {
  const Call call("allGather", graph, prog, group, debugContext);
  const Shape shape = abele::concatenated({call.groupSize()}, call.view(data).shape());
  Tensor result = call.allocate(data, shape, abele::axisRange(0, std::ssize(shape)));
  call.append({Collective::Kind::AllGather, call.groups}, call.view(data), call.view(result));
  return result;
}

Tensor broadcastCrossReplica(Graph& graph, const Tensor& data, Sequence& prog,
                             const CommGroup& group, unsigned root,
                             const DebugContext& debugContext, const OptionFlags& /*options*/) {
  const Call call("broadcast", graph, prog, group, debugContext);
  check(root < call.groupSize(), "broadcast: a group of {} has no member {}", call.groupSize(),
        root);
  Peers roots = call.groups;
  for (std::vector<int>& peers : roots) peers = {peers[root]};
  Tensor result = call.allocate(data);
  call.append({Collective::Kind::AllGather, roots}, call.view(data), call.view(result));
  return result;
}

}  // namespace gcl
