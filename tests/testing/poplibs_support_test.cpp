#include <cmath>
#include <filesystem>
#include <numeric>
#include <poplibs_support/TestDevice.hpp>
#include <poplibs_test/NonLinearity.hpp>
#include <poplibs_test/Pass.hpp>
#include <poplibs_test/Pooling.hpp>
#include <poplibs_test/TempDir.hpp>
#include <poplibs_test/Util.hpp>
#include <popnn/NonLinearity.hpp>
#include <popnn/Pooling.hpp>
#include <sstream>

#include "support/graph_test.hpp"

namespace abele {
namespace {

using poplar::FLOAT;
using poplibs_support::MultiArray;
using popnn::NonLinearityType;
using popnn::PoolingType;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;
using Values = std::vector<double>;
using ReferenceModels = test::GraphTest;
using HostTransfers = test::GraphTest;

MultiArray<double> row(const Values& values) {
  MultiArray<double> array{1, 1, values.size()};
  std::ranges::copy(values, array.data());
  return array;
}

Values valuesOf(const MultiArray<double>& array) {
  return {array.data(), array.data() + array.numElements()};
}

template <class T>
T parsed(const std::string& text) {
  T value{};
  std::istringstream stream(text);
  stream >> value;
  return value;
}

TEST_F(ReferenceModels, PoolingAndItsKernelMatchValuesWorkedOutByHand) {
  struct Case {
    PoolingType type;
    bool scaled;
    Values output, gradient;
  };
  // The windows are {}, {-4}, {-2, -2} and {-6}.
  const Values x{-4, -2, -2, -6};
  const Values dy{1, 2, 4, 8};
  for (const Case& each : {Case{PoolingType::MAX, false, {0, -4, -2, -6}, {2, 4, 4, 8}},
                           Case{PoolingType::MAX, true, {0, -4, -2, -6}, {2, 2, 2, 8}},
                           Case{PoolingType::SUM, false, {0, -4, -4, -6}, {2, 4, 4, 8}},
                           Case{PoolingType::AVG, false, {0, -4, -2, -6}, {2, 2, 2, 8}}}) {
    MultiArray<double> y{1, 1, 4};
    MultiArray<double> dx{1, 1, 4};
    poplibs_test::pooling::pooling(each.type, {2}, {2}, {3}, {1}, row(x), y);
    poplibs_test::pooling::poolingBackward(each.type, each.scaled, {2}, {2}, {3}, {1}, row(x), y,
                                           row(dy), dx);
    EXPECT_EQ(valuesOf(y), each.output);
    EXPECT_EQ(valuesOf(dx), each.gradient);

    const popnn::pooling::PoolParams params(each.type, {4}, {2}, {2}, {3}, {1}, 1, 1, FLOAT);
    const poplar::Tensor in = input(FLOAT, {1, 1, 4}, x);
    const poplar::Tensor out = popnn::pooling::pool(graph, params, in, prog);
    EXPECT_EQ(values(out), each.output);
    EXPECT_EQ(values(popnn::pooling::poolInputGradient(
                  graph, params, in, out, input(FLOAT, {1, 1, 4}, dy), each.scaled, prog)),
              each.gradient);
  }
}

TEST_F(ReferenceModels, NegativePaddingCutsTheField) {
  MultiArray<double> x{1, 1, 2, 3};
  std::iota(x.data(), x.data() + 6, 1);
  MultiArray<double> y{1, 1, 1, 2};
  poplibs_test::pooling::pooling(PoolingType::SUM, {1, 1}, {2, 1}, {0, -1}, {0, 0}, x, y);
  EXPECT_THAT(valuesOf(y), ElementsAre(2 + 5, 3 + 6));
  EXPECT_THROW(
      poplibs_test::pooling::pooling(PoolingType::SUM, {1, 1}, {2, 1}, {0, 0}, {0, 0}, x, y),
      poputil::poplibs_error);
}

TEST_F(ReferenceModels, GradientsAndTheirKernelsMatchValuesWorkedOutByHand) {
  struct Case {
    NonLinearityType type;
    Values activations, expected;
  };
  for (const Case& each : {Case{NonLinearityType::SIGMOID, {0.5, 0.25}, {0.25, 0.375}},
                           Case{NonLinearityType::HARD_SIGMOID, {-2.5, 2.6}, {0.2, 0}},
                           Case{NonLinearityType::RELU, {0, 3}, {0, 2}},
                           Case{NonLinearityType::TANH, {0, 0.5}, {1, 1.5}},
                           Case{NonLinearityType::GELU, {0, 1}, {0.5, 2.165928}},
                           Case{NonLinearityType::GELU_ERF, {0, 1}, {0.5, 2.166631}},
                           Case{NonLinearityType::SWISH, {0, 1}, {0.5, 1.855341}},
                           Case{NonLinearityType::SOFTMAX, {0.25, 0.75}, {-0.1875, 0.1875}}}) {
    Values deltas{1, 2};
    const poplar::Tensor dx = popnn::nonLinearityInputGradient(
        graph, each.type, input(FLOAT, {2}, each.activations), input(FLOAT, {2}, deltas), prog);
    poplibs_test::bwdNonLinearity(each.type, each.activations.data(), deltas.data(), 2);
    EXPECT_THAT(deltas, Pointwise(DoubleNear(2e-6), each.expected));
    EXPECT_THAT(values(dx), Pointwise(DoubleNear(2e-6), each.expected));
  }
}

TEST(CheckIsClose, FollowsEachOfItsRules) {
  using poplibs_test::util::isClose;
  EXPECT_TRUE(isClose(INFINITY, INFINITY, 0, 0));
  EXPECT_TRUE(isClose(0.09, -0.09, 0.1, 0));
  EXPECT_TRUE(isClose(10.9, 10, 0.1, 0));
  EXPECT_TRUE(isClose(3, 1, 0, 2));
  EXPECT_FALSE(isClose(11.05, 10, 0.1, 0));
  EXPECT_FALSE(isClose(NAN, NAN, 1, 1));
  EXPECT_FALSE(isClose(INFINITY, -INFINITY, 1, 1));
  EXPECT_TRUE(poplibs_test::util::checkIsClose("same", row({1, 2}), row({1, 2}), 0));
  EXPECT_FALSE(poplibs_test::util::checkIsClose("values", row({1, 2}), row({1, 3}), 0.1));
  EXPECT_FALSE(poplibs_test::util::checkIsClose("sizes", row({1}), row({1, 1}), 0.1));
}

TEST(CommandLineOptions, AreParsedOrRefused) {
  using poplibs_test::util::ShapeOption;
  auto bare = parsed<ShapeOption<int>>("-3");
  auto list = parsed<ShapeOption<int>>("{4}");
  bare.broadcast(2);
  list.broadcast(2);
  EXPECT_THAT(bare.val, ElementsAre(-3, -3));
  EXPECT_THAT(list.val, ElementsAre(4));
  EXPECT_EQ(parsed<poplar::Type>("uint"), poplar::UNSIGNED_INT);
  EXPECT_EQ(parsed<poplibs_test::Pass>("wu"), poplibs_test::Pass::WU);
  EXPECT_EQ(parsed<poplibs_support::DeviceType>("Hw"), poplibs_support::DeviceType::Hw);
  EXPECT_THROW(parsed<ShapeOption<unsigned>>("-1"), poputil::poplibs_error);
  EXPECT_THROW(parsed<ShapeOption<int>>("{1,2"), poputil::poplibs_error);
  EXPECT_THROW(parsed<poplibs_support::DeviceType>("Gpu"), std::logic_error);
}

TEST(MultiArrays, AreRowMajorAndChecked) {
  MultiArray<double> array{2, 2};
  double next = 0;
  poplibs_support::forEachIndex(array.shape(), [&](auto index) { array[index] = ++next; });
  array[0][0] = array[1][0];
  EXPECT_THAT(valuesOf(array), ElementsAre(3, 2, 3, 4));
  EXPECT_THROW(array[0][2], std::out_of_range);
}

TEST(TempDirs, GoWithTheirLastOwner) {
  std::string path;
  {
    const TempDir folder = TempDir::create();
    path = folder.getPath();
    EXPECT_TRUE(std::filesystem::is_directory(path));
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(HostTransfers, ShareOneBufferAndConvert) {
  const poplar::Tensor x = counting(poplar::HALF, {2});
  poplar::program::Sequence download;
  poplar_test::StreamMap streams;
  const auto memory =
      poplar_test::allocateHostMemoryForTensor(x, "x", graph, prog, download, streams);
  popnn::reluInPlace(graph, x, prog);
  prog.add(download);
  poplar::Engine engine = loaded();
  poplar_test::attachStreams(engine, streams);
  Values host{-1, 2049};
  poplar_test::copy(graph.getTarget(), host, poplar::HALF, memory.get());
  engine.run();
  poplar_test::copy(graph.getTarget(), poplar::HALF, memory.get(), host);
  EXPECT_THAT(host, ElementsAre(0, 2048));
}

}  // namespace
}  // namespace abele
