#include "popnn/Pooling.hpp"

#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"

namespace abele::test {
namespace {

using popnn::PoolingType;
using popnn::pooling::PoolParams;
using poputil::poplibs_error;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Floats = std::vector<float>;

PoolParams overFive(PoolingType type, std::size_t kernel, unsigned stride, int lower, int upper) {
  return {type, {5}, {kernel}, {stride}, {lower}, {upper}, 1, 1, poplar::FLOAT};
}

class Pooling : public GraphTest {
 public:
  /// The pooled values of -2 -2 -5 -1 -3, and the input's gradient when each of them has 6.
  std::pair<Floats, Floats> poolBothWays(const PoolParams& params, bool scaled = false,
                                         const poplar::OptionFlags& options = {}) {
    const auto x = input(Array::of<float>({1, 1, 5}, {-2, -2, -5, -1, -3}));
    const auto pooled = pool(graph, params, x, prog);
    const auto sixes = input(Array::of(shapeOf(pooled), Floats(pooled.numElements(), 6)));
    const Array forward = result(pooled);
    const Array backward =
        result(params.poolingType == PoolingType::SUM
                   ? poolInputGradient(graph, params, 1, sixes, prog)
                   : poolInputGradient(graph, params, x, pooled, sixes, scaled, prog, {}, options));
    return {forward.toVector<float>(), backward.toVector<float>()};
  }
};

TEST_F(Pooling, PaddingTakesNoPart) {
  EXPECT_EQ(poolBothWays(overFive(PoolingType::MAX, 2, 2, 3, 0)),
            std::pair(Floats{0, -2, -2, -1}, Floats{6, 6, 0, 6, 0}));
  EXPECT_EQ(poolBothWays(overFive(PoolingType::AVG, 2, 2, 3, 0)),
            std::pair(Floats{0, -2, -3.5, -2}, Floats{6, 3, 3, 3, 3}));
}

TEST_F(Pooling, NegativePaddingRemovesElements) {
  EXPECT_EQ(poolBothWays(overFive(PoolingType::SUM, 2, 1, -1, -1)),
            std::pair(Floats{-7, -6}, Floats{0, 6, 12, 6, 0}));
  EXPECT_EQ(poolBothWays(overFive(PoolingType::MAX, 2, 1, -4, 1)),
            std::pair(Floats{-3}, Floats{0, 0, 0, 0, 6}));
  EXPECT_EQ(poolBothWays(overFive(PoolingType::MAX, 2, 1, -6, 3)), std::pair(Floats{0}, Floats(5)));
}

TEST_F(Pooling, TiesFollowTheChosenRule) {
  const PoolParams params = overFive(PoolingType::MAX, 3, 3, 0, 0);
  EXPECT_THAT(poolBothWays(params).second, ElementsAre(6, 6, 0, 0, 0));
  EXPECT_THAT(poolBothWays(params, true).second, ElementsAre(3, 3, 0, 0, 0));
  EXPECT_THAT(poolBothWays(params, false, {{"maxGradientToFirstTie", "true"}}).second,
              ElementsAre(6, 0, 0, 0, 0));
}

TEST_F(Pooling, DilationSpreadsTheWindow) {
  PoolParams params = overFive(PoolingType::SUM, 2, 1, 0, 0);
  params.dilation = {3};
  EXPECT_EQ(poolBothWays(params), std::pair(Floats{-3, -5}, Floats{6, 6, 0, 6, 6}));
}

TEST_F(Pooling, ChannelsComeBeforeTheField) {
  const PoolParams params(PoolingType::MAX, {2, 2}, {2, 1}, {1, 1}, {0, 0}, {0, 0}, 2, 1,
                          poplar::FLOAT);
  const auto x = input(Array::of<float>({1, 2, 2, 2}, {1, 4, 3, 2, 5, 6, 7, 8}));
  const Array pooled = result(pool(graph, params, x, prog));
  EXPECT_THAT(pooled.shape(), ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(pooled.toVector<float>(), ElementsAre(3, 4, 7, 8));
}

TEST_F(Pooling, RefusesWhatDoesNotFit) {
  PoolParams params = overFive(PoolingType::MAX, 6, 1, 0, 0);
  const auto run = [&] { poolBothWays(params); };
  EXPECT_THAT(run, ThrowsMessage<poplibs_error>(HasSubstr("spans 6, but the padded input only 5")));
  params.kernelShape = {2, 2};
  EXPECT_THAT(run, ThrowsMessage<poplibs_error>(HasSubstr("kernel [2, 2]")));
  params.kernelShape = {2};
  EXPECT_THROW(poolBothWays(params, false, {{"optimizeForSpeed", "yes"}}), poplar::invalid_option);
  params.numChannels = 3;
  EXPECT_THAT(run, ThrowsMessage<poplibs_error>(HasSubstr("must be float [1, 3, 5]")));
}

}  // namespace
}  // namespace abele::test
