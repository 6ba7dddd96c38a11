#include "train/losses/trace.hpp"

#include <zlib.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <unordered_map>

#include "core/error_context.hpp"
#include "core/wording.hpp"
#include "graph/ir/evaluate.hpp"
#include "graph/ir/registry.hpp"
#include "graph/transforms/transforms.hpp"
#include "popart/ir.hpp"
#include "train/steps/batching.hpp"

namespace abele::train {
namespace {

/// The places of a function's two arguments, which stand for no one value.
constexpr std::int64_t outputArgument = -1;
constexpr std::int64_t labelsArgument = -2;

thread_local Trace* runningTrace = nullptr;
std::atomic<std::uint64_t> callsSoFar = 0;

class RunningScope {
 public:
  explicit RunningScope(Trace* trace) : outer_(std::exchange(runningTrace, trace)) {}
  RunningScope(const RunningScope&) = delete;
  RunningScope& operator=(const RunningScope&) = delete;
  ~RunningScope() { runningTrace = outer_; }

 private:
  Trace* outer_;
};

std::string textOf(const Array& array) {
  const auto* bytes = reinterpret_cast<const Bytef*>(array.bytes());
  return fmt::format("{}{}#{:08x}", static_cast<int>(array.type()), array.shape(),
                     crc32_z(0, bytes, array.byteSize()));
}

std::string textOf(const Attributes& attributes) {
  const auto spell = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_same_v<T, Array>) {
      return textOf(value);
    } else if constexpr (std::is_same_v<T, std::monostate> ||
                         std::is_same_v<T, std::shared_ptr<const OnnxGraph>>) {
      fail("its attributes can be numbers, text, lists of those, or arrays");
    } else {
      return fmt::format("{}", value);
    }
  };
  std::string text;
  for (const auto& [name, value] : attributes)
    text += fmt::format(" {}={}", name, std::visit(spell, value));
  return text;
}

/// An operator reads an array as integers or as floats, so a user may write alpha=2.
Attributes withIntegersAsArrays(Attributes attributes) {
  for (auto& [name, value] : attributes) {
    if (const auto* one = std::get_if<std::int64_t>(&value)) {
      value = Array::of({}, Shape{*one});
    } else if (const auto* list = std::get_if<Shape>(&value)) {
      value = Array::of({std::ssize(*list)}, *list);
    }
  }
  return attributes;
}

const Operator& operatorNamed(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  const Operator* definition =
      dot == std::string::npos
          ? findOperator(onnxDomain, name, newestOpset)
          : findOperator(name.substr(0, dot), name.substr(dot + 1), newestOpset);
  require(definition != nullptr, "Abele has no such operator");
  return *definition;
}

/// `x`, whose samples lie `stride` elements apart, with each multiplied by its weight.
Value weighedBySample(Value x, std::int64_t stride, Value weights) {
  const std::int64_t count = weights.size();
  const Value bySample = reshape(x, {x.size() / count / stride, count, stride});
  return reshape(bySample * reshape(cast(weights, x.type()), {count, 1}), x.shape());
}

}  // namespace

Trace::Trace(const LossFunction& function, Lookup lookUp, DataType real, std::int64_t samples)
    : ir_(std::make_unique<popart::Ir>()),
      lookUp_(std::move(lookUp)),
      real_(real),
      samples_(samples),
      call_(++callsSoFar) {
  ir_->setExecutionMode(popart::Ir::ExecutionMode::Inference);
  const RunningScope running(this);
  finish(function(symbolAt(outputArgument), symbolAt(labelsArgument)));
  lookUp_ = nullptr;
  if (samples_ > 1) followItsSamples();
}

Trace::~Trace() = default;

Graph& Trace::graph() const { return ir_->getMainGraph(); }

Trace& Trace::current() {
  require(runningTrace != nullptr,
          "symbolic values can be used only in a loss function, while a Trainer calls it");
  return *runningTrace;
}

Symbol Trace::symbolAt(std::int64_t index) const {
  Symbol symbol;
  symbol.call_ = call_;
  symbol.index_ = index;
  return symbol;
}

std::int64_t Trace::keep(Value value, const std::string& what) {
  text_ += what + '\n';
  values_.push_back(value);
  return std::ssize(values_) - 1;
}

std::int64_t Trace::indexOf(const Symbol& symbol) {
  if (const Array& given = symbol.constant_) {
    const Array own = given.as(isFloat(given.type()) ? real_ : given.type()).clone();
    return keep(constant(graph(), own), textOf(own));
  }
  require(symbol.call_ != 0, "a loss function used a symbolic value that is empty");
  require(symbol.call_ == call_,
          "a symbolic value has been kept from another call of the loss function; each is valid "
          "only until that call returns");
  if (symbol.index_ >= 0) return symbol.index_;
  return indexOf(Input{symbol.index_ == outputArgument ? Argument::Output : Argument::Labels, ""});
}

std::int64_t Trace::indexOf(Input input) {
  const Form each = lookUp_(input);
  if (inputs_.contains(input)) return inputs_.at(input);
  const std::string name =
      fmt::format("{} {}", input.first == Argument::Output ? "output" : "labels", input.second);
  const TensorInfo info{each.type, data::batchShape(each.shape, samples_, each.axis)};
  axes_[name] = each.axis;
  return inputs_[input] = keep(graph().addTensor(name, popart::TensorType::Stream, info), name);
}

TensorType Trace::typeOf(const Symbol& symbol) {
  if (const Array& given = symbol.constant_)
    return {isFloat(given.type()) ? real_ : given.type(), given.shape()};
  const std::int64_t index = indexOf(symbol);
  return {values_[index].type(), values_[index].shape()};
}

bool Trace::isConstant(const Symbol& symbol) {
  if (symbol.constant_) return true;
  const std::int64_t index = indexOf(symbol);
  return values_[index]->isConstant();
}

Symbol Trace::named(const Symbol& argument, const std::string& name) {
  require(argument.call_ == call_ && argument.index_ < 0 && !name.empty(),
          "only the two arguments of a running loss function can be indexed by a name, such as {}",
          cited(name));
  const bool isOutput = argument.index_ == outputArgument;
  return symbolAt(indexOf(Input{isOutput ? Argument::Output : Argument::Labels, name}));
}

Symbol Trace::converted(const Symbol& symbol, DataType type) {
  if (isFloat(type)) type = real_;
  if (typeOf(symbol).type == type) return symbol;
  if (symbol.constant_) return symbol.constant_.as(type);
  return apply("Cast", {symbol}, {{"to", static_cast<std::int64_t>(type)}}, 1).front();
}

std::vector<Symbol> Trace::apply(const std::string& type, const std::vector<Symbol>& inputs,
                                 const Attributes& attributes, std::int64_t outputs) {
  constexpr std::int64_t mostOutputs = 1 << 16;
  Shape places;
  Values operands;
  for (const Symbol& input : inputs) {
    const bool isLeftOut = !input.constant_ && input.call_ == 0;
    places.push_back(isLeftOut ? -1 : indexOf(input));
    operands.push_back(isLeftOut ? Value() : values_[places.back()]);
  }
  const auto place = [&] { return fmt::format("{} in the loss function", cited(type)); };
  return withContext(place, [&] {
    require(1 <= outputs && outputs <= mostOutputs, "it cannot have {} outputs", outputs);
    const std::string what = fmt::format("{}{}{}", type, places, textOf(attributes));
    const Values made =
        emit(graph(), operatorNamed(type), operands, withIntegersAsArrays(attributes), outputs);
    std::vector<Symbol> results;
    for (std::int64_t i = 0; i < outputs; ++i) {
      require(static_cast<bool>(made[i]), "it has no output {}", i);
      results.push_back(symbolAt(keep(made[i], what)));
    }
    if (type == "Unsqueeze") unsqueezed_.insert(results.front().index_);
    return results;
  });
}

void Trace::finish(const Symbol& result) {
  const std::int64_t index = indexOf(result);
  text_ += fmt::to_string(index);
  result_ = values_[index];
  require(result_.size() == 1,
          "a loss function must return one number, but its result has the shape {}; take its mean",
          result_.shape());
  require(isFloat(result_.type()), "a loss function must return a float, but its result is {}",
          result_.type());
  const auto isOutput = [](const auto& input) { return input.first.first == Argument::Output; };
  require(!result_->isConstant() && std::ranges::any_of(inputs_, isOutput),
          "the result of the loss function does not depend on the model's output");
  require(graph().getTensors().getOfType(popart::TensorType::Variable).empty(),
          "a loss function cannot draw random numbers, as Dropout does in training");
  for (const auto& [id, op] : graph().getOps()) ops_.push_back(op.get());
}

void Trace::followItsSamples() {
  Values watched = result_;
  for (const Op* op : ops_) {
    watched.push_back(op->input->slots.empty() ? nullptr : op->input->slots.front());
    watched.push_back(op->output->slots.empty() ? nullptr : op->output->slots.front());
  }
  const std::vector<SampleFlow> flows = followSamples(graph(), samples_, axes_, watched);
  flow_ = flows.front();
  for (std::size_t i = 0; i < ops_.size(); ++i) {
    const SampleFlow& before = flows[2 * i + 1];
    const SampleFlow& after = flows[2 * i + 2];
    if (before.kind == SampleFlow::Kind::Apart && after.kind == SampleFlow::Kind::Summed)
      sums_[ops_[i]] = before.stride;
    if (after.kind != SampleFlow::Kind::Apart && after.kind != SampleFlow::Kind::Summed) continue;
    for (const Value input : ops_[i]->input->slots) {
      if (!input || !input->isConstant() || !isFloat(input.type()) || input.size() == 0) continue;
      const std::vector<double> values = evaluate(input)[0].toVector<double>();
      // The flow has followed the first, which may be 1 / N.
      const double unit = after.samplesMeet() && values.front() != 0 ? values.front() : 1;
      const auto [least, most] = std::ranges::minmax(values);
      numbers_.insert(numbers_.end(), {least / unit, most / unit});
    }
  }
}

bool Trace::isMean(const Trace& ofMoreSamples) const {
  const auto takesWeights = [](const auto& sum) {
    return isFloat(Value(sum.first->inTensor(0)).type());
  };
  const auto areClose = [](double a, double b) {
    return a == b || std::abs(a - b) < 1e-6 * std::abs(a);
  };
  // A factor of 0 may be the first of a list, and then says nothing of the others.
  return isMeanOfSamples(flow_, samples_, ofMoreSamples.flow_, ofMoreSamples.samples_) &&
         std::ranges::count(flow_.factors, 0.0) == 0 &&
         std::ranges::equal(numbers_, ofMoreSamples.numbers_, areClose) &&
         std::ranges::all_of(sums_, takesWeights);
}

Value Trace::replay(Graph& graph, const std::function<Value(const Input&)>& valueOf,
                    Value weights) const {
  require(!weights || samples_ == 1 || flow_.kind == SampleFlow::Kind::Summed,
          "the loss function is a mean over larger numbers of samples, but not over {}, so a batch "
          "cannot be padded",
          samples_);
  std::unordered_map<const popart::Tensor*, Value> copies{{nullptr, {}}};
  for (const auto& [input, index] : inputs_)
    copies[values_[index].get()] = cast(valueOf(input), values_[index].type());
  const auto copyOf = [&](Value value) {
    if (!copies.contains(value.get())) copies[value.get()] = constant(graph, value->data);
    return copies.at(value.get());
  };
  for (const Op* op : ops_) {
    const Node node(*op);
    Values inputs;
    std::ranges::transform(node.inputs(), std::back_inserter(inputs), copyOf);
    if (weights && sums_.contains(op))
      inputs[0] = weighedBySample(inputs[0], sums_.at(op), weights);
    Attributes attributes = node.attributes();
    attributes[keepsPrecisionAttribute] = std::int64_t{1};
    const Values made = instantiate(graph, *op->definition, node.opset(), inputs,
                                    std::move(attributes), node.outputCount());
    for (std::int64_t i = 0; i < node.outputCount(); ++i) copies[node.output(i).get()] = made[i];
  }
  const Value loss = reshape(cast(copyOf(result_), real_), {});
  return weights && samples_ == 1 ? loss * reshape(weights, {}) : loss;
}

}  // namespace abele::train
