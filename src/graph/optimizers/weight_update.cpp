#include "graph/optimizers/weight_update.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "graph/ir/node.hpp"
#include "popart/tensornames.hpp"
#include "popart/util.hpp"

namespace abele {
namespace {

/// Absent unless all that the formula reads is const.
std::optional<double> constantValue(const popart::Ir& ir, const OptimizerScalar& scalar) {
  Hyperparameters values(ir, scalar.weight);
  const double value = scalar.formula(values);
  return values.allConst() ? std::optional(value) : std::nullopt;
}

Value scalarVariable(Graph& graph, const TensorId& id, OptimizerScalar scalar) {
  popart::Ir& ir = graph.getIr();
  if (!ir.optimizerScalars.contains(id)) {
    graph.addTensor(id, TensorType::Variable, {DataType::FLOAT, {}}, currentValue(ir, scalar));
    ir.optimizerScalars.emplace(id, std::move(scalar));
  }
  return graph.getTensor(id);
}

Value savedOrNew(Graph& graph, const TensorId& id, const TensorInfo& info, const Array& initial) {
  const Value saved = graph.getTensors().find(id);
  if (!saved) return graph.addTensor(id, TensorType::Variable, info, initial);
  require(saved.info() == info, "the model holds '{}' as {}, but this optimizer needs {}", id,
          toString(saved.info()), toString(info));
  return saved;
}

}  // namespace

double Hyperparameters::operator[](const std::string& key) {
  const popart::OptimizerValue value = ir_.getOptimizer().value(key, weight_);
  allConst_ = allConst_ && value.isConst();
  return value.val();
}

double Hyperparameters::gradientScale() {
  readGradientScale_ = true;
  const popart::SessionOptions& options = ir_.getSessionOptions();
  const bool mean = options.accumulationAndReplicationReductionType == popart::ReductionType::Mean;
  return (*this)["lossScaling"] *
         (mean ? options.getAccumulationFactor() * options.getGlobalReplicationFactor() : 1);
}

Array currentValue(const popart::Ir& ir, const OptimizerScalar& scalar) {
  Hyperparameters values(ir, scalar.weight);
  return Array::of<double>({}, {scalar.formula(values)}).as(DataType::FLOAT);
}

Value lossScale(Graph& graph, DataType type) {
  const OptimizerScalar scale{.formula = [](Hyperparameters& h) { return h["lossScaling"]; }};
  if (const auto value = constantValue(graph.getIr(), scale)) return scalar(graph, type, *value);
  return cast(scalarVariable(graph, lossScaleId(type), scale), type);
}

TensorId lossScaleId(DataType type) {
  return fmt::format("{}{}", popart::reservedLossScalingPrefix(), type);
}

Values inverseLossScales(const Graph& graph) {
  Values scalars;
  for (const auto& [id, scalar] : graph.getIr().optimizerScalars) {
    Hyperparameters values(graph.getIr(), scalar.weight);
    scalar.formula(values);
    const Value tensor = graph.getTensors().find(id);
    if (tensor && values.readGradientScale()) scalars.push_back(tensor);
  }
  return scalars;
}

Value savedOrNew(Graph& graph, const TensorId& id, const Array& initial) {
  return savedOrNew(graph, id, {initial.type(), initial.shape()}, initial);
}

Value stateOf(Value weight, std::string_view prefix, DataType type, const Array& initial) {
  if (type == DataType::UNDEFINED) type = weight.type();
  require(isFloat(type), "optimizer state must be floating point, but {} was asked for", type);
  const Value state = savedOrNew(weight.graph(), std::string(prefix) + weight->id,
                                 {type, weight.shape()}, initial ? initial.as(type) : Array());
  state->layoutSource = weight.get();
  return state;
}

Value accumulate(Value sum, Value part, Op::Settings& settings) {
  {
    const SettingsScope scope(settings);
    assign(sum, sum + cast(part, sum.type()));
  }
  settings.executionContext = popart::ExecutionContext::AccumulateOuterFragment;
  const SettingsScope scope(settings);
  assign(sum, zerosLike(sum));
  return sum;
}

WeightUpdate::WeightUpdate(Value weight, Value gradient, Op::Settings settings)
    : weight_(weight),
      gradient_(cast(gradient, computeType(weight.type()))),
      settings_(std::move(settings)) {}

bool WeightUpdate::isOff(const std::string& key) const {
  Hyperparameters values = hyperparameters();
  return values[key] == 0 && values.allConst();
}

Term WeightUpdate::scalar(std::string_view name, const Formula& formula) const {
  const popart::Ir& ir = weight_.graph().getIr();
  const bool specific = ir.getOptimizer().hasSpecific(id());
  const OptimizerScalar scalar{specific ? id() : TensorId(), formula};
  if (const auto value = constantValue(ir, scalar)) return {computeType(weight_.type()), *value};
  const TensorId variable =
      fmt::format("{}___{}___{}", name, specific ? "specific" : "default", scalar.weight);
  return read(scalarVariable(weight_.graph(), variable, scalar));
}

Term WeightUpdate::scalar(std::string_view name, const std::string& key) const {
  return scalar(name, [key](Hyperparameters& h) { return h[key]; });
}

Term WeightUpdate::unscaledGradient(std::string_view name) const {
  return scaled(scalar(name, [](Hyperparameters& h) { return 1 / h.gradientScale(); }), gradient());
}

Term WeightUpdate::countStep() {
  const Value steps =
      savedOrNew(weight_.graph(), popart::reservedStepPrefix() + id(), {DataType::FLOAT, {}}, {});
  return cast(store(steps, Term(steps) + 1), computeType(weight_.type()));
}

Term WeightUpdate::read(Value value) const {
  return cast(Term(value), computeType(weight_.type()));
}

Term WeightUpdate::store(Value variable, Term value) {
  const Term rounded = cast(value, variable.type());
  targets_.push_back(variable);
  stored_.push_back(condition ? where(condition, rounded, variable) : rounded);
  return value;
}

Values WeightUpdate::settle(std::vector<Term> terms) {
  const std::size_t count = terms.size();
  std::ranges::move(stored_, std::back_inserter(terms));
  stored_.clear();
  Values values = computed(weight_.graph(), terms);
  for (std::size_t i = 0; i < targets_.size(); ++i) assign(targets_[i], values[count + i]);
  targets_.clear();
  values.resize(count);
  return values;
}

void WeightUpdate::setWeight(const Term& value) {
  store(weight_, value);
  settle({});
}

Term scaled(const Term& scale, const Term& x) { return scale.number() == 1 ? x : scale * x; }

Term addScaled(const Term& x, const Term& scale, const Term& y) {
  return scale.number() == 0 ? x : x + scaled(scale, y);
}

}  // namespace abele

std::set<popart::Tensor*> popart::getInverseLossScaleTensors(const Graph& graph) {
  std::set<Tensor*> tensors;
  for (const abele::Value scalar : abele::inverseLossScales(graph)) tensors.insert(scalar.get());
  return tensors;
}
