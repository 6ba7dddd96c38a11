#include <cmath>
#include <numbers>
#include <sstream>

#include "poplibs/softmax.hpp"
#include "popnn/LogSoftmax.hpp"
#include "popnn/NonLinearity.hpp"
#include "popnn/NonLinearityDefUtil.hpp"
#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"

namespace {

using namespace poplar;
using abele::Array;
using abele::Half;
using popnn::NonLinearityType;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;
using enum NonLinearityType;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double geluTanh(double x) { return std::tanh(0.7978845608 * x * (1 + 0.044715 * x * x)); }
double normalBelow(double x) { return (1 + std::erf(x / std::numbers::sqrt2)) / 2; }

/// The textbook formulas, in double.
struct Model {
  NonLinearityType type;
  double (*forward)(double);
  double (*factor)(double);
};

const Model models[]{
    {SIGMOID, sigmoid, [](double y) { return y * (1 - y); }},
    {HARD_SIGMOID, [](double x) { return std::clamp(0.2 * x + 0.5, 0.0, 1.0); },
     [](double x) { return std::abs(x) <= 2.5 ? 0.2 : 0; }},
    {RELU, [](double x) { return std::max(x, 0.0); }, [](double y) { return y > 0 ? 1.0 : 0; }},
    {TANH, std::tanh, [](double y) { return 1 - y * y; }},
    {GELU, [](double x) { return x * (1 + geluTanh(x)) / 2; },
     [](double x) {
       const double t = geluTanh(x);
       return (1 + t + (1 - t * t) * 0.7978845608 * x * (1 + 3 * 0.044715 * x * x)) / 2;
     }},
    {GELU_ERF, [](double x) { return x * normalBelow(x); },
     [](double x) {
       return normalBelow(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
     }},
    {SWISH, [](double x) { return x * sigmoid(x); },
     [](double x) { return sigmoid(x) * (1 + x * (1 - sigmoid(x))); }},
};

Array finiteHalves() {
  Array halves(abele::DataType::FLOAT16, {63488});
  Half* next = halves.data<Half>();
  for (unsigned bits = 0; bits < 0x10000; ++bits) {
    if ((bits & 0x7c00) != 0x7c00) next++->bits = bits;
  }
  return halves;
}

double errorInHalfUlps(double actual, double exact) {
  if (std::isinf(actual) && actual == static_cast<float>(Half(exact))) return 0;
  return std::abs(actual - exact) / std::exp2(std::max(std::logb(exact), -14.0) - 10);
}

class ElementWiseTest : public abele::test::GraphTest, public ::testing::WithParamInterface<Model> {
 public:
  Tensor gradientAt(const Tensor& activation, double outputGradient) {
    const Tensor dy =
        graph.addConstant(activation.elementType(), activation.shape(), outputGradient);
    graph.setTileMapping(dy, 0);
    return popnn::nonLinearityInputGradient(graph, GetParam().type, activation, dy, prog);
  }
};

TEST_P(ElementWiseTest, IsWithinOneUlpForEveryFiniteHalf) {
  const Array halves = finiteHalves();
  const Tensor x = input(halves);
  const std::vector<double> y = values(popnn::nonLinearity(graph, GetParam().type, x, prog));
  const std::vector<double> dx = values(gradientAt(x, 1));
  const std::vector<double> at = halves.toVector<double>();
  for (std::size_t i = 0; i < at.size(); ++i) {
    ASSERT_LE(errorInHalfUlps(y[i], GetParam().forward(at[i])), 1) << "at " << at[i];
    ASSERT_LE(errorInHalfUlps(dx[i], GetParam().factor(at[i])), 1) << "gradient at " << at[i];
  }
}

TEST_P(ElementWiseTest, GradientMatchesFiniteDifferences) {
  const auto [type, forward, factor] = GetParam();
  const std::vector<double> at{-3, -0.5, 0.25, 2, 1e20};
  const Tensor x = input(FLOAT, {5}, at);
  if (type == SIGMOID || type == RELU || type == TANH) {
    popnn::nonLinearityInPlace(graph, type, x, prog);
  }
  std::vector<double> slopes;
  for (const double point : at) {
    const double step = 1e-6 * std::abs(point);
    slopes.push_back(3 * (forward(point + step) - forward(point - step)) / (2 * step));
  }
  EXPECT_THAT(values(gradientAt(x, 3)), Pointwise(DoubleNear(2e-6), slopes));
}

INSTANTIATE_TEST_SUITE_P(NonLinearity, ElementWiseTest, ::testing::ValuesIn(models),
                         [](const auto& info) { return popnn::asString(info.param.type); });

using NonLinearityTest = abele::test::GraphTest;

TEST_F(NonLinearityTest, HasTheValuesOfTheTables) {
  const Tensor one = input(FLOAT, {}, {1});
  EXPECT_NEAR(values(popnn::sigmoid(graph, one, prog))[0], 0.7310586, 2e-7);
  EXPECT_NEAR(values(popnn::gelu(graph, one, prog))[0], 0.8411920, 2e-7);
  EXPECT_NEAR(values(popnn::geluErf(graph, one, prog))[0], 0.8413447, 2e-7);
}

TEST_F(NonLinearityTest, ALargeTensorOfHalvesGetsTheValuesOfASmallOne) {
  // From this size on they come from a table.
  const Tensor small = input(finiteHalves());
  const Tensor large = input(result(small.broadcast(3, 0)));
  popnn::nonLinearityInPlace(graph, GELU, large, prog);
  EXPECT_TRUE(values(large) == values(popnn::gelu(graph, small, prog).broadcast(3, 0)));
}

TEST_F(NonLinearityTest, SoftmaxIsStableAlongAnyAxis) {
  const double ln3 = std::log(3);
  const Tensor x = input(DOUBLE, {2, 2}, {1000, 1000 + ln3, 1000, 1000});
  const auto near = [](const std::vector<double>& expected) {
    return Pointwise(DoubleNear(1e-7), expected);
  };
  EXPECT_THAT(values(popnn::softmax(graph, x, prog)), near({0.25, 0.75, 0.5, 0.5}));
  EXPECT_THAT(values(abele::poplibs::softmax(graph, x, 0, prog, "")), near({0.5, 0.75, 0.5, 0.25}));
  EXPECT_THAT(values(popnn::logSoftmax(graph, x[0], prog)), near({std::log(0.25), std::log(0.75)}));

  float scaling = 0;
  popnn::nonLinearityInPlace(graph, SOFTMAX_SCALED, x, scaling, prog);
  EXPECT_EQ(scaling, 62000);
  EXPECT_THAT(values(x), near({15500, 46500, 31000, 31000}));
}

TEST_F(NonLinearityTest, SoftmaxGradientSubtractsTheWeightedMean) {
  const Tensor y = input(FLOAT, {2}, {0.25, 0.75});
  const Tensor dy = input(FLOAT, {2}, {4, 8});
  EXPECT_THAT(values(popnn::nonLinearityInputGradient(graph, SOFTMAX, y, dy, prog)),
              ElementsAre(-0.75, 0.75));

  // The halves sum to exactly 0, so each comes back as it is.
  const Array halves = finiteHalves();
  const Tensor ones = input(HALF, {}, {1}).expand({0}).broadcast(halves.size(), 0);
  EXPECT_TRUE(values(popnn::nonLinearityInputGradient(graph, SOFTMAX, input(halves), ones, prog)) ==
              halves.toVector<double>());
}

TEST_F(NonLinearityTest, ReadsNamesAndRefusesBadArguments) {
  std::istringstream words("softmax_stable gelu_erf elu");
  NonLinearityType first{};
  NonLinearityType second{};
  words >> first >> second;
  EXPECT_EQ(first, SOFTMAX_STABLE);
  EXPECT_EQ(second, GELU_ERF);
  EXPECT_REFUSED(words >> first, poputil::poplibs_error, "'elu'");

  const Tensor x = counting(FLOAT, {2});
  EXPECT_REFUSED(popnn::tanh(graph, counting(INT, {2}), prog), poputil::poplibs_error, "not int");
  EXPECT_REFUSED(popnn::softmax(graph, x[0], prog), poputil::poplibs_error, "no dimension");
  EXPECT_REFUSED(popnn::nonLinearityInputGradient(graph, TANH, x, x[0], prog),
                 poputil::poplibs_error, "the gradient is float []");
}

}  // namespace
