#include "graph/optimizers/weight_update.hpp"

#include "graph/ir/node.hpp"
#include "popart/tensornames.hpp"
#include "popart/util.hpp"

namespace abele {
namespace {

Value scalarTensor(Graph& graph, const TensorId& id, OptimizerScalar scalar, DataType type) {
  popart::Ir& ir = graph.getIr();
  Hyperparameters values(ir, scalar.weight);
  const double value = scalar.formula(values);
  if (values.allConst()) return abele::scalar(graph, type, value);
  if (!ir.optimizerScalars.contains(id)) {
    graph.addTensor(id, TensorType::Variable, {DataType::FLOAT, {}}, currentValue(ir, scalar));
    ir.optimizerScalars.emplace(id, std::move(scalar));
  }
  return cast(graph.getTensor(id), type);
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
  return scalarTensor(graph, lossScaleId(type),
                      {.formula = [](Hyperparameters& h) { return h["lossScaling"]; }}, type);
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
  const TensorInfo info(initial.type(), initial.shape());
  const Value saved = graph.getTensors().find(id);
  if (!saved) return graph.addTensor(id, TensorType::Variable, info, initial);
  require(saved.info() == info, "the model holds '{}' as {}, but this optimizer needs {}", id,
          toString(saved.info()), toString(info));
  return saved;
}

Value stateOf(Value weight, std::string_view prefix, DataType type, const Array& initial) {
  if (type == DataType::UNDEFINED) type = weight.type();
  require(isFloat(type), "optimizer state must be floating point, but {} was asked for", type);
  const Value state = savedOrNew(weight.graph(), std::string(prefix) + weight->id,
                                 initial ? initial.as(type) : Array(type, weight.shape()));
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

bool WeightUpdate::isOff(const std::string& key) const {
  Hyperparameters values = hyperparameters();
  return values[key] == 0 && values.allConst();
}

Value WeightUpdate::scalar(std::string_view name, const Formula& formula) const {
  const bool specific = weight_.graph().getIr().getOptimizer().hasSpecific(id());
  const TensorId owner = specific ? id() : TensorId();
  return scalarTensor(weight_.graph(),
                      fmt::format("{}___{}___{}", name, specific ? "specific" : "default", owner),
                      {owner, formula}, computeType(weight_.type()));
}

Value WeightUpdate::scalar(std::string_view name, const std::string& key) const {
  return scalar(name, [key](Hyperparameters& h) { return h[key]; });
}

Value WeightUpdate::unscaledGradient(std::string_view name) const {
  return scaled(scalar(name, [](Hyperparameters& h) { return 1 / h.gradientScale(); }), gradient());
}

Value WeightUpdate::countStep() const {
  const Value steps =
      savedOrNew(weight_.graph(), popart::reservedStepPrefix() + id(), Array(DataType::FLOAT, {}));
  return read(store(steps, steps + 1));
}

Value WeightUpdate::read(Value value) const { return cast(value, computeType(weight_.type())); }

Value WeightUpdate::store(Value variable, Value value) const {
  assign(variable, condition ? where(condition, cast(value, variable.type()), variable) : value);
  return value;
}

Value scaled(Value scale, Value x) { return scale.scalar() == 1 ? x : scale * x; }

Value addScaled(Value x, Value scale, Value y) {
  return scale.scalar() == 0 ? x : x + scaled(scale, y);
}

}  // namespace abele

std::set<popart::Tensor*> popart::getInverseLossScaleTensors(const Graph& graph) {
  std::set<Tensor*> tensors;
  for (const abele::Value scalar : abele::inverseLossScales(graph)) tensors.insert(scalar.get());
  return tensors;
}
