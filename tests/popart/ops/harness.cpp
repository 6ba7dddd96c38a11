#include "popart/ops/harness.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <span>
#include <utility>

#include "popart/sgd.hpp"
#include "popart/tensornames.hpp"
#include "support/random.hpp"
#include "support/small_model.hpp"

namespace abele::test {
namespace {

std::string nameOf(const char* stem, std::size_t index) { return stem + std::to_string(index); }

/// A model of one node, and what to feed it.
struct Instance {
  SmallModel small;
  Arrays feeds;
  std::vector<Grid> inputs;
  std::vector<std::string> outputs;

  Instance(const Case& c, DataType floatType, std::size_t outputCount) : small(c.opset) {
    std::vector<std::string> names;
    for (const Input& input : c.inputs) {
      const bool absent = input.role == Input::Role::Absent;
      const std::string& name = names.emplace_back(absent ? "" : nameOf("x", names.size()));
      Grid& grid = inputs.emplace_back();
      if (absent) continue;
      const Array value =
          input.value.type() == DataType::DOUBLE ? input.value.as(floatType).clone() : input.value;
      grid = {value.shape(), value.toVector<double>()};
      if (input.role == Input::Role::Constant) {
        small.constant(name, value);
      } else {
        small.input(name, value.type(), value.shape());
        feeds[name] = value;
      }
    }
    for (std::size_t i = 0; i < outputCount; ++i) outputs.push_back(nameOf("y", i));
    small.node(c.type, names, outputs, c.attributes);
  }

  std::unique_ptr<popart::InferenceSession> compile() const {
    return prepared(
        popart::InferenceSession::createFromOnnxModel(small.model, {1, outputs}, cpu()));
  }
};

void expectClose(const Array& actual, const Grid& expected, double tolerance) {
  ASSERT_EQ(actual.shape(), expected.shape);
  const std::vector<double> values = actual.toVector<double>();
  ASSERT_EQ(values.size(), expected.values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double wanted = expected.values[i];
    if (values[i] == wanted || (std::isnan(values[i]) && std::isnan(wanted))) continue;
    ASSERT_TRUE(std::isfinite(wanted)) << values[i] << " is not " << wanted << " at element " << i;
    ASSERT_NEAR(values[i], wanted, tolerance * (1 + std::abs(wanted))) << "at element " << i;
  }
}

std::size_t outputCountOf(const Case& c) {
  return c.reference(Instance(c, DataType::DOUBLE, 1).inputs).size();
}

void checkValues(const Case& c, DataType floatType, double tolerance) {
  SCOPED_TRACE(toString(floatType));
  const Instance instance(c, floatType, outputCountOf(c));
  const std::vector<Grid> expected = c.reference(instance.inputs);
  const Arrays actual = run(*instance.compile(), instance.feeds);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(instance.outputs[i]);
    const Array& output = actual.at(instance.outputs[i]);
    // An output may be FLOAT whatever the inputs are.
    expectClose(output, expected[i],
                std::max(tolerance, output.type() == DataType::FLOAT ? 1e-6 : 0));
  }
}

/// Adds "loss", a random weighting of the float outputs. Returns false if there are none.
bool addLoss(Instance& instance, std::size_t outputCount) {
  const auto plain = instance.compile();
  Random random(7);
  std::vector<std::string> terms;
  for (const std::string& output :
       std::span(instance.outputs).first(std::min(outputCount, instance.outputs.size()))) {
    const popart::TensorInfo info = plain->getInfo(output);
    if (!isFloat(info.dataType())) continue;
    require(info.dataType() == DataType::DOUBLE,
            "{} is {}, which is too coarse for finite differences: freeze the inputs, or set "
            "differentiableOutputs",
            output, info.dataType());
    instance.small.constant(output + "_weights", random.array(DataType::DOUBLE, info.shape()))
        .node("ai.abele:Mul", {output, output + "_weights"}, {output + "_weighted"})
        .node("ai.abele:ReduceSum", {output + "_weighted"}, {output + "_sum"}, {{"keepdims", 0}});
    terms.push_back(output + "_sum");
  }
  if (!terms.empty()) instance.small.node("ai.abele:Sum", terms, {"loss"});
  return !terms.empty();
}

void checkGradients(const Case& c) {
  Instance instance(c, DataType::DOUBLE, outputCountOf(c));
  std::vector<std::string> trained;
  std::vector<std::string> anchors{"loss"};
  for (std::size_t i = 0; i < c.inputs.size(); ++i) {
    if (c.inputs[i].trained)
      anchors.push_back(popart::getGradId(trained.emplace_back(nameOf("x", i))));
  }
  if (trained.empty()) return;
  require(addLoss(instance, c.differentiableOutputs),
          "no output has a gradient to check: if that is meant, freeze the inputs");

  const auto session = prepared(popart::TrainingSession::createFromOnnxModel(
      instance.small.model, {1, anchors}, "loss", popart::ConstSGD(1), cpu()));
  const Arrays analytic = run(*session, instance.feeds);
  for (const std::string& name : trained) {
    SCOPED_TRACE("the gradient of " + name);
    const Array& input = instance.feeds.at(name);
    Grid differences{input.shape()};
    for (double& element : std::span(input.data<double>(), input.size())) {
      constexpr double step = 1e-6;
      const auto lossAt = [&](double value) {
        const double original = std::exchange(element, value);
        const double loss = *run(*session, instance.feeds).at("loss").data<double>();
        element = original;
        return loss;
      };
      differences.values.push_back((lossAt(element + step) - lossAt(element - step)) / (2 * step));
      ASSERT_TRUE(std::isfinite(differences.values.back())) << "the loss has no finite slope";
    }
    expectClose(analytic.at(popart::getGradId(name)), differences, 1e-6);
  }
}

}  // namespace

double Grid::operator()(const Shape& index) const {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    position = position * shape[axis] +
               (shape[axis] == 1 ? 0 : index.at(index.size() - shape.size() + axis));
  }
  return values.at(position);
}

void forEachIndex(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  Shape index(shape.size(), 0);
  for (std::int64_t left = elementCount(shape); left > 0; --left) {
    visit(index);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

Grid tabulate(const Shape& shape, const std::function<double(const Shape&)>& element) {
  Grid grid{shape};
  forEachIndex(shape, [&](const Shape& index) { grid.values.push_back(element(index)); });
  return grid;
}

Input floats(const Shape& shape, double lowest, double highest) {
  // Each test runs in a process of its own, and so sees the same sequence.
  static Random random(1);
  return {Input::Role::Fed, random.array(DataType::DOUBLE, shape, lowest, highest), true};
}

Input floatsOf(const Shape& shape, const std::vector<double>& values) {
  return {Input::Role::Fed, Array::of(shape, values), true};
}

Input frozen(Input input) { return {input.role, std::move(input.value), false}; }

Input integers(const Shape& shape, const std::vector<std::int64_t>& values, DataType type) {
  return {Input::Role::Fed, Array::of(shape, values).as(type)};
}

Input bools(const Shape& shape, const std::vector<std::int64_t>& values) {
  return integers(shape, values, DataType::BOOL);
}

Input known(Input input) { return {Input::Role::Constant, std::move(input.value), false}; }

Input knownList(const std::vector<std::int64_t>& values) {
  return known(integers({std::ssize(values)}, values));
}

Reference are(std::vector<Grid> outputs) {
  return [outputs = std::move(outputs)](const std::vector<Grid>&) { return outputs; };
}

Reference pointwise(double (*function)(double)) {
  return [=](const std::vector<Grid>& x) {
    return std::vector{tabulate(x[0].shape, [&](const Shape& i) { return function(x[0](i)); })};
  };
}

Reference pointwise(double (*function)(double, double)) {
  return [=](const std::vector<Grid>& x) {
    return std::vector{tabulate(*broadcastShape(x[0].shape, x[1].shape),
                                [&](const Shape& i) { return function(x[0](i), x[1](i)); })};
  };
}

void check(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    SCOPED_TRACE(nameOf("case ", &c - cases.data()) + ": " + c.type);
    try {
      checkValues(c, DataType::DOUBLE, 1e-9);
      checkValues(c, DataType::FLOAT, 1e-5);
      checkValues(c, DataType::FLOAT16, 1e-2);
      checkValues(c, DataType::BFLOAT16, 4e-2);
      checkGradients(c);
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

void checkRefused(const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    const Instance instance({refusal.type, refusal.inputs, {}, refusal.attributes}, DataType::FLOAT,
                            refusal.outputs);
    const std::string type = refusal.type.substr(refusal.type.find(':') + 1);
    EXPECT_THAT([&] { run(*instance.compile(), instance.feeds); },
                testing::ThrowsMessage<Error>(
                    testing::AllOf(testing::HasSubstr(type), testing::HasSubstr(refusal.message))));
  }
}

}  // namespace abele::test
