#include "graph/ir/term.hpp"

#include <algorithm>
#include <array>

#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"

namespace abele {

using program::Expression;
using program::Opcode;

struct Term::Node {
  Opcode opcode;
  DataType type;
  std::array<Term, 3> operands;
  /// Of an Input.
  Value value;
  /// Of a Constant.
  double number = 0;
};

namespace {

/// Its inputs are the expression's, and its outputs are the results.
struct FormulaOp : Op {
  using Op::Op;

  std::unique_ptr<Op> clone() const override { return std::make_unique<FormulaOp>(*this); }

  Expression expression;
  std::vector<Expression::Id> results;
};

Several<TensorInfo> inferFormula(const Node& n) {
  const auto& op = static_cast<const FormulaOp&>(n.op());
  Shape shape;
  for (const Value input : op.input->slots) {
    if (input.rank() > 0 && input.shape() != shape) shape = requireBroadcast(shape, input.shape());
  }
  Several<TensorInfo> infos;
  for (const Expression::Id result : op.results)
    infos.emplace_back(op.expression[result].type, shape);
  return infos;
}

/// The results lie in memory as the first input of their own shape does.
Several<poplar::Tensor> lowerFormula(const Node& n, Lowering& l) {
  const auto& op = static_cast<const FormulaOp&>(n.op());
  const Shape& shape = n.output().shape();
  std::vector<program::View> inputs;
  inputs.reserve(l.inputs.size());
  for (const poplar::Tensor& input : l.inputs) inputs.push_back(viewOf(input).broadcastTo(shape));
  const auto full = std::ranges::find(inputs, false, &program::View::isBroadcast);
  const Axes order = full == inputs.end() ? axisRange(0, std::ssize(shape)) : full->memoryOrder();

  Several<poplar::Tensor> results;
  std::vector<program::View> outputs;
  outputs.reserve(op.results.size());
  for (const Value output : op.output->slots)
    outputs.push_back(viewOf(results.emplace_back(l.allocate(output.info(), order))));
  append(l.program, [expression = op.expression, roots = op.results, inputs = std::move(inputs),
                     outputs = std::move(outputs), name = l.name](program::Builder& builder) {
    builder.map(expression, roots, inputs, outputs, name);
  });
  return results;
}

const Operator formulaOperator{
    .name = "Formula",
    .domain = ownDomain,
    .infer = inferFormula,
    .lower = lowerFormula,
};

/// Writes terms as an expression, and collects the Values that they read.
class TermWriter {
 public:
  explicit TermWriter(Expression& expression) : expression_(expression) {}

  Expression::Id write(const Term& term) {
    const auto known = std::ranges::find(written_, term.node(), &Written::node);
    if (known != written_.end()) return known->id;
    const Expression::Id id = translate(*term.node());
    written_.push_back({term.node(), id});
    return id;
  }

  Values inputs;

 private:
  struct Written {
    const Term::Node* node;
    Expression::Id id;
  };

  Expression::Id translate(const Term::Node& node) {
    if (node.opcode == Opcode::Constant) return expression_.constant(node.number, node.type);
    if (node.opcode == Opcode::Cast) return expression_.cast(write(node.operands[0]), node.type);
    if (node.opcode == Opcode::Input) {
      const std::int64_t index = std::ranges::find(inputs, node.value) - inputs.begin();
      if (index == std::ssize(inputs)) inputs.push_back(node.value);
      return expression_.input(index, node.type);
    }
    std::array<Expression::Id, 3> operands{};
    for (int i = 0; i < arity(node.opcode); ++i) operands[i] = write(node.operands[i]);
    return expression_.apply(node.opcode, std::span(operands).first(arity(node.opcode)));
  }

  Expression& expression_;
  std::vector<Written> written_;
};

}  // namespace

Term::Term(Value value)
    : node_(std::make_shared<Node>(Node{Opcode::Input, value.type(), {}, value})) {}

Term::Term(DataType type, double number)
    : node_(std::make_shared<Node>(Node{Opcode::Constant, type, {}, {}, number})) {}

Term::Term(Opcode opcode, DataType type, std::initializer_list<Term> operands) {
  auto node = std::make_shared<Node>(Node{opcode, type});
  std::ranges::copy(operands, node->operands.begin());
  node_ = std::move(node);
}

DataType Term::type() const { return node_->type; }

std::optional<double> Term::number() const {
  return node_->opcode == Opcode::Constant ? std::optional(node_->number) : std::nullopt;
}

Values computed(Graph& graph, const std::vector<Term>& terms) {
  auto op = std::make_unique<FormulaOp>(
      popart::OperatorIdentifier{std::string(ownDomain), std::string(formulaOperator.name)},
      graph.currentSettings);
  op->definition = &formulaOperator;
  TermWriter writer(op->expression);
  Values values;
  for (const Term& term : terms) {
    if (!values.emplace_back(term.node()->value)) op->results.push_back(writer.write(term));
  }
  if (op->results.empty()) return values;
  for (const Value result : connect(std::move(op), writer.inputs))
    *std::ranges::find(values, Value()) = result;
  return values;
}

Term operator+(const Term& a, const Term& b) { return {Opcode::Add, a.type(), {a, b}}; }
Term operator-(const Term& a, const Term& b) { return {Opcode::Subtract, a.type(), {a, b}}; }
Term operator*(const Term& a, const Term& b) { return {Opcode::Multiply, a.type(), {a, b}}; }
Term operator/(const Term& a, const Term& b) { return {Opcode::Divide, a.type(), {a, b}}; }
Term power(const Term& a, const Term& b) { return {Opcode::Power, a.type(), {a, b}}; }
Term maximum(const Term& a, const Term& b) { return {Opcode::Max, a.type(), {a, b}}; }
Term sqrt(const Term& x) { return {Opcode::Sqrt, x.type(), {x}}; }
Term abs(const Term& x) { return {Opcode::Abs, x.type(), {x}}; }

Term cast(const Term& x, DataType type) {
  return x.type() == type ? x : Term(Opcode::Cast, type, {x});
}

Term where(const Term& condition, const Term& a, const Term& b) {
  return {Opcode::Select, a.type(), {condition, a, b}};
}

}  // namespace abele
