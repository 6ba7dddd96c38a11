#include <algorithm>
#include <utility>

#include "poplibs/dense.hpp"
#include "poplin/Convolution.hpp"
#include "poplin/MatMul.hpp"
#include "poputil/exceptions.hpp"
#include "runtime/backend.hpp"
#include "support/graph_test.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using poplin::ConvParams;
using poputil::poplibs_error;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
using MatMul = GraphTest;
using Convolution = GraphTest;

TEST_F(MatMul, MultipliesViewsAndAccumulates) {
  const auto a = input(Array::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  const auto b = input(Array::of<float>({2, 3}, {1, 0, -1, 2, 1, 0})).transpose();
  const auto c = input(Array(DataType::FLOAT, {2, 2}));
  const Array product = result(poplin::matMul(graph, a, b, prog));
  poplin::matMulWithOutput(graph, a, b, c.transpose(), prog);
  const Array transposed = result(c);
  poplin::matMulAcc(graph, c, 0.5F, a, b, prog);
  const Array total = result(c);
  const Array rows = result(
      poplin::matMulGrouped(graph, a.expand({1}), b.transpose().expand({2}), prog, poplar::FLOAT));
  EXPECT_THAT(product.toVector<float>(), ElementsAre(-2, 4, -2, 13));
  EXPECT_THAT(transposed.toVector<float>(), ElementsAre(-2, -2, 4, 13));
  EXPECT_THAT(total.toVector<float>(), ElementsAre(-3, 0, 3, 19.5));
  EXPECT_THAT(rows.toVector<float>(), ElementsAre(-2, 13));
}

TEST_F(MatMul, RoundsOnlyToTheOutputType) {
  const auto a = input(Array::of<float>({1, 2}, {2048, 1}).as(DataType::FLOAT16));
  const Array product = result(poplin::matMul(graph, a, a.transpose(), prog, poplar::FLOAT));
  EXPECT_THAT(product.toVector<float>(), ElementsAre(2048 * 2048 + 1));
}

TEST_F(MatMul, RefusesWrongShapesTypesAndOptions) {
  const auto a = poplin::createMatMulInputLHS(graph, poplar::FLOAT, {2, 3}, {3, 4}, "a");
  const auto b = poplin::createMatMulInputRHS(graph, poplar::FLOAT, {2, 3}, {3, 4}, "b");
  const auto multiply = [&](const auto& left, const auto& right,
                            const poplar::OptionFlags& options = {}) {
    return [=, this] { poplin::matMul(graph, left, right, prog, "layer", options); };
  };
  EXPECT_NO_THROW(
      multiply(a, b, {{"partialsType", "half"}, {"availableMemoryProportion", "0.3"}})());
  EXPECT_THAT(multiply(b, a), ThrowsMessage<poplibs_error>(HasSubstr("not [3, 4] and [2, 3]")));
  EXPECT_THROW(multiply(a.reinterpret(poplar::INT), b.reinterpret(poplar::INT))(), poplibs_error);
  EXPECT_THROW(multiply(a, b, {{"partialType", "half"}})(), poplar::invalid_option);
  EXPECT_THROW(multiply(a, b, {{"partialsType", "int"}})(), poplar::invalid_option);
  EXPECT_THROW(multiply(a, b, {{"availableMemoryProportion", "2"}})(), poplar::invalid_option);
}

/// Which index each place of a transformed axis holds, with -1 for a zero.
Shape transformedAxis(std::size_t size, const ConvParams::InputTransform& t, std::size_t axis) {
  Shape places(t.paddingLower[axis], -1);
  for (std::size_t i = t.truncationLower[axis]; i < size - t.truncationUpper[axis]; ++i) {
    if (i > t.truncationLower[axis]) places.insert(places.end(), t.dilation[axis] - 1, -1);
    places.push_back(i);
  }
  places.insert(places.end(), t.paddingUpper[axis], -1);
  if (t.flip[axis]) std::ranges::reverse(places);
  return places;
}

/// Row-major positions in the three fields, of one product.
struct Term {
  std::int64_t input, kernel, output;
};

std::vector<Term> termsOf(const ConvParams& params) {
  const ConvParams::OutputTransform& t = params.outputTransform;
  std::vector<Term> terms{{0, 0, 0}};
  for (std::size_t axis = 0; axis < params.getNumFieldDims(); ++axis) {
    const Shape input = transformedAxis(params.inputFieldShape[axis], params.inputTransform, axis);
    const Shape kernel = transformedAxis(params.kernelShape[axis], params.kernelTransform, axis);
    std::vector<Term> along;
    std::int64_t output = t.paddingLower[axis];
    for (std::size_t start = t.truncationLower[axis];
         start + kernel.size() + t.truncationUpper[axis] <= input.size();
         start += t.stride[axis], ++output) {
      for (std::size_t k = 0; k < kernel.size(); ++k) {
        if (input[start + k] >= 0 && kernel[k] >= 0)
          along.push_back({input[start + k], kernel[k], output});
      }
    }
    const std::int64_t inputs = params.inputFieldShape[axis];
    const std::int64_t taps = params.kernelShape[axis];
    const std::int64_t outputs = output + t.paddingUpper[axis];
    EXPECT_EQ(params.getOutputSize(axis), outputs);
    for (const Term& outer : std::exchange(terms, {})) {
      for (const Term& term : along) {
        terms.push_back({outer.input * inputs + term.input, outer.kernel * taps + term.kernel,
                         outer.output * outputs + term.output});
      }
    }
  }
  return terms;
}

ConvParams randomParams(Random& random) {
  const auto sizes = [&](std::int64_t rank, std::int64_t largest) {
    const Shape shape = random.shape(rank, largest);
    return std::vector<std::size_t>(shape.begin(), shape.end());
  };
  const auto vary = [&](std::vector<unsigned>& list) {
    for (unsigned& value : list) value += random.chance(0.3) ? random.between(1, 3) : 0;
  };
  const std::int64_t rank = random.between(1, 2);
  const std::vector<std::size_t> counts = sizes(4, 3);
  const std::vector<std::size_t> field = sizes(rank, 8);
  ConvParams params(poplar::DOUBLE, counts[0], field, sizes(rank, 4), counts[1], counts[2],
                    counts[3]);
  const auto varyEnds = [&](auto& t) {
    for (auto* list : {&t.truncationLower, &t.truncationUpper, &t.paddingLower, &t.paddingUpper})
      vary(*list);
  };
  for (auto* transform : {&params.inputTransform, &params.kernelTransform}) {
    varyEnds(*transform);
    vary(transform->dilation);
    std::generate(transform->flip.begin(), transform->flip.end(),
                  [&] { return random.chance(0.3); });
  }
  varyEnds(params.outputTransform);
  vary(params.outputTransform.stride);
  try {
    params.validate();
  } catch (const poplibs_error&) {
    return randomParams(random);
  }
  return params;
}

TEST_F(Convolution, AllPassesFollowEveryTransform) {
  for (int seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const ConvParams params = randomParams(random);
    const ConvParams backward = poplin::getGradientParams(params);
    prog = {};
    graph = poplar::Graph(device);
    const auto like = [&](const poplar::Tensor& t) {
      return random.array(DataType::DOUBLE, shapeOf(t));
    };
    const Array x = like(poplin::createInput(graph, params));
    const Array w = like(poplin::createWeights(graph, params));
    const Array dy = like(poplin::createInput(graph, backward));
    const Array y = result(poplin::convolution(graph, input(x), input(w), params, false, prog));
    const Array dx = result(poplin::convolution(graph, input(dy), input(w), backward, true, prog));
    const Array dw =
        result(poplin::calculateWeightDeltas(graph, input(dy), input(x), params, prog));
    ASSERT_EQ(y.shape(), dy.shape());
    ASSERT_EQ(dx.shape(), x.shape());
    ASSERT_EQ(dw.shape(), w.shape());

    std::vector<double> expectedY(y.size()), expectedDx(x.size()), expectedDw(w.size());
    const std::int64_t groups = w.shape()[0], outputs = w.shape()[1], inputs = w.shape()[2];
    const std::vector<Term> terms = termsOf(params);
    for (std::int64_t image = 0; image < x.shape()[0] * groups; ++image) {
      for (std::int64_t pair = 0; pair < outputs * inputs; ++pair) {
        for (const Term& term : terms) {
          const auto xAt =
              (image * inputs + pair % inputs) * rowMajorStrides(x.shape())[1] + term.input;
          const auto yAt =
              (image * outputs + pair / inputs) * rowMajorStrides(y.shape())[1] + term.output;
          const auto wAt =
              (image % groups * outputs * inputs + pair) * rowMajorStrides(w.shape())[2] +
              term.kernel;
          expectedY[yAt] += x.data<double>()[xAt] * w.data<double>()[wAt];
          expectedDx[xAt] += dy.data<double>()[yAt] * w.data<double>()[wAt];
          expectedDw[wAt] += dy.data<double>()[yAt] * x.data<double>()[xAt];
        }
      }
    }
    ASSERT_THAT(y.toVector<double>(), Pointwise(DoubleNear(1e-12), expectedY));
    ASSERT_THAT(dx.toVector<double>(), Pointwise(DoubleNear(1e-12), expectedDx));
    ASSERT_THAT(dw.toVector<double>(), Pointwise(DoubleNear(1e-12), expectedDw));
  }
}

TEST_F(Convolution, NeedsNoCopyOnItsOwnTensors) {
  ConvParams params(poplar::FLOAT, 2, {8, 8}, {3, 3}, 4, 5, 2);
  params.inputTransform.paddingLower = params.inputTransform.paddingUpper = {1, 1};
  params.outputTransform.stride = {2, 2};
  const auto x = poplin::createInput(graph, params);
  const auto w = poplin::createWeights(graph, params);
  const auto y = poplin::convolution(graph, x, w, params, false, prog);
  const auto dx = poplin::convolution(graph, y, w, getGradientParams(params), true, prog);
  const auto dw = poplin::calculateWeightDeltas(graph, y, dx, params, prog);
  EXPECT_EQ(viewOf(dw).memoryOrder(), viewOf(w).memoryOrder());
  graph.createHostRead("dw", dw);

  const poplar::Engine engine(graph, prog);
  std::vector<program::Conv::Pass> passes;
  for (const program::Step& step : executorOf(engine).compiled().module.programs[0]) {
    ASSERT_NE(step.as<program::Conv>(), nullptr);
    passes.push_back(step.as<program::Conv>()->pass);
  }
  using enum program::Conv::Pass;
  EXPECT_THAT(passes, ElementsAre(Forward, InputGradient, WeightGradient));
}

TEST_F(Convolution, AddsABiasToEachChannel) {
  const auto activations = input(Array::of<float>({1, 2, 2}, {1, 2, 3, 4}));
  EXPECT_THAT(poplin::createBiases(graph, activations).shape(), ElementsAre(2));
  poplin::addBias(graph, activations, input(Array::of<float>({2}, {10, 20})), prog);
  const Array biased = result(activations);
  EXPECT_THAT(biased.toVector<float>(), ElementsAre(11, 12, 23, 24));
}

TEST_F(Convolution, RefusesWhatDoesNotFit) {
  ConvParams params(poplar::FLOAT, 1, {4}, {3}, 2, 5, 1);
  const auto x = poplin::createInput(graph, params);
  const auto w = poplin::createWeights(graph, params);
  const auto convolve = [&] { poplin::convolution(graph, x, w, params, false, prog); };
  params.batchSize = 2;
  EXPECT_THAT(convolve, ThrowsMessage<poplibs_error>(HasSubstr("input must be float [2, 2, 4]")));
  params.kernelTransform.dilation = {2};
  EXPECT_THAT(convolve, ThrowsMessage<poplibs_error>(HasSubstr("transformed input's 4, not 5")));
  params.inputTransform.paddingLower = {1, 1};
  EXPECT_THAT(convolve, ThrowsMessage<poplibs_error>(HasSubstr("the field has 1 axes")));

  const program::Conv conv{.window = {{3}, {1}, {1}, {0}, {0}}};
  EXPECT_THAT([&] { poplibs::convolve(graph, conv, x, w[0], {1, 5, 3}, prog, {}); },
              ThrowsMessage<poplibs_error>(HasSubstr("do not give output [1, 5, 3]")));
}

}  // namespace
}  // namespace abele::test
