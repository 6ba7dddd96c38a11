#include <cmath>
#include <functional>
#include <numeric>

#include "poplin/Norms.hpp"
#include "popnn/BatchNorm.hpp"
#include "popnn/Gru.hpp"
#include "popnn/InstanceNorm.hpp"
#include "popnn/LayerNorm.hpp"
#include "popnn/Loss.hpp"
#include "popnn/Lstm.hpp"
#include "popops/Encoding.hpp"
#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"

namespace abele {
namespace {

using poplar::DOUBLE;
using poplar::FLOAT;
using poplar::Tensor;
using poplar::UNSIGNED_INT;
using Values = std::vector<double>;

auto near(const Values& expected) {
  return ::testing::Pointwise(::testing::DoubleNear(1e-6), expected);
}

Values wavy(std::size_t count, double frequency) {
  Values values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = std::sin(frequency * static_cast<double>(i * i + 1));
  return values;
}

/// On activations of shape [2, 4, 3].
class Norms : public test::GraphTest {
 public:
  static constexpr float epsilon = 0.125;

  /// `groupOf(sample, channel)` names the elements that share their statistics.
  void expectNorm(const std::function<int(int, int)>& groupOf, const Tensor& y, const Tensor& dx,
                  const std::pair<Tensor, Tensor>& parameterGradients) {
    const auto forward = [&] {
      Values out(24);
      for (int i = 0; i < 24; ++i) {
        double count = 0;
        double sum = 0;
        double squares = 0;
        for (int j = 0; j < 24; ++j) {
          if (groupOf(j / 12, j / 3 % 4) != groupOf(i / 12, i / 3 % 4)) continue;
          ++count;
          sum += xs[j];
          squares += xs[j] * xs[j];
        }
        const double variance = squares / count - std::pow(sum / count, 2);
        out[i] = (xs[i] - sum / count) / std::sqrt(variance + epsilon) * gammas[i / 3 % 4] +
                 betas[i / 3 % 4];
      }
      return out;
    };
    const auto differences = [&](Values& by) {
      Values slopes;
      for (double& value : by) {
        value += 1e-5;
        const Values above = forward();
        value -= 2e-5;
        const Values below = forward();
        value += 1e-5;
        double& slope = slopes.emplace_back();
        for (int i = 0; i < 24; ++i) slope += dys[i] * (above[i] - below[i]) / 2e-5;
      }
      return slopes;
    };
    EXPECT_THAT(values(y), near(forward()));
    EXPECT_THAT(values(dx), near(differences(xs)));
    EXPECT_THAT(values(parameterGradients.first), near(differences(gammas)));
    EXPECT_THAT(values(parameterGradients.second), near(differences(betas)));
  }

  Values xs = wavy(24, 1), dys = wavy(24, 2), gammas = wavy(4, 3), betas = wavy(4, 4);
  Tensor x = input(DOUBLE, {2, 4, 3}, xs), dy = input(DOUBLE, {2, 4, 3}, dys);
  Tensor gamma = input(DOUBLE, {4}, gammas), beta = input(DOUBLE, {4}, betas);
};

TEST_F(Norms, Batch) {
  using namespace popnn::bn;
  const auto [mean, scale] = batchNormStatistics(graph, x, epsilon, prog, false);
  const auto [y, whitened] = batchNormalise(graph, x, gamma, beta, mean, scale, prog);
  expectNorm([](int, int c) { return c; }, y,
             batchNormGradients(graph, whitened, dy, scale, gamma, prog),
             batchNormParamGradients(graph, whitened, dy, prog));
  EXPECT_EQ(values(poplin::normalise(graph, poplin::normWhiten(graph, x, mean, scale, prog), gamma,
                                     beta, prog)),
            values(y));
  EXPECT_THAT(
      values(poplin::normStatistics(graph, input(FLOAT, {3, 1}, {1, 3, 5}), 0, prog, true).second),
      near({0.5}));
}

TEST_F(Norms, GroupsAreStridedOrRuns) {
  using namespace popnn::gn;
  for (const bool strided : {true, false}) {
    const poplar::OptionFlags options{
        {"groupNormStridedChannelGrouping", strided ? "true" : "false"}};
    const auto [mean, scale] =
        groupNormStatistics(graph, x, epsilon, prog, 2, false, false, FLOAT, {}, options);
    const auto [y, whitened] =
        groupNormalise(graph, x, gamma, beta, mean, scale, prog, {}, options);
    expectNorm([&](int n, int c) { return 2 * n + (strided ? c % 2 : c / 2); }, y,
               groupNormGradients(graph, whitened, dy, scale, gamma, prog, FLOAT, {}, options),
               groupNormParamGradients(graph, whitened, dy, prog));
  }
  EXPECT_REFUSED(groupNormStatistics(graph, x, epsilon, prog, 3, false), poputil::poplibs_error,
                 "4 channels do not make 3 groups");
}

TEST_F(Norms, Instance) {
  using namespace popnn::in;
  const auto [mean, scale] = instanceNormStatistics(graph, x, epsilon, prog, false);
  const auto [y, whitened] = instanceNormalise(graph, x, gamma, beta, mean, scale, prog);
  expectNorm([](int n, int c) { return 4 * n + c; }, y,
             instanceNormGradients(graph, whitened, dy, scale, gamma, prog),
             instanceNormParamGradients(graph, whitened, dy, prog));
}

TEST_F(Norms, Layer) {
  using namespace popnn::ln;
  const auto [mean, scale] = layerNormStatistics(graph, x, epsilon, prog, false);
  const auto [y, whitened] = layerNormalise(graph, x, gamma, beta, mean, scale, prog);
  expectNorm([](int n, int) { return n; }, y,
             layerNormGradients(graph, whitened, dy, scale, gamma, prog),
             layerNormParamGradients(graph, whitened, dy, prog));
}

using Losses = test::GraphTest;

TEST_F(Losses, MatchValuesWorkedOutByHand) {
  const Tensor y = input(FLOAT, {3, 2}, {0.25, 0.75, 0.5, 0.5, 1, 0});
  const Tensor labels = input(UNSIGNED_INT, {3}, {1, 1, MASKED_LABEL_CODE});
  const Tensor loss = counting(FLOAT, {3});
  const Tensor deltas = counting(FLOAT, {3, 2});
  const Tensor correct = input(UNSIGNED_INT, {}, {10});
  prog.add(calcLoss(graph, y, labels, loss, deltas, correct, popnn::SUM_SQUARED_LOSS));
  EXPECT_EQ(values(deltas), (Values{0.25, -0.25, 0.5, -0.5, 0, 0}));
  EXPECT_EQ(values(loss), (Values{0.0625, 0.25, 0}));
  EXPECT_EQ(values(correct), Values{11});
  prog.add(calcLoss(graph, y, labels, loss, deltas, popnn::CROSS_ENTROPY_LOSS));
  EXPECT_THAT(values(loss), near({0.287682, 0.693147, 0}));
  EXPECT_EQ(values(popnn::argMin(graph, y, prog)), (Values{0, 0, 1}));
}

/// Three steps of a batch of 2, from 3 inputs to 2 outputs.
class Recurrent : public test::GraphTest {
 public:
  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  Tensor filled(Tensor tensor, const Values& from) {
    graph.setInitialValue(tensor, Values(from.data(), from.data() + tensor.numElements()));
    return tensor;
  }
  double fromInput(int gate, int row, int unit) const {
    double sum = 0;
    for (int i = 0; i < 3; ++i) sum += xs[row * 3 + i] * ws[(gate * 3 + i) * 2 + unit];
    return sum;
  }
  double fromState(int gate, const Values& state, int row, int unit) const {
    double sum = 0;
    for (int i = 0; i < 2; ++i) sum += state[row % 2 * 2 + i] * us[(gate * 2 + i) * 2 + unit];
    return sum;
  }

  /// The loss is the results' dot product with `seeds`. Each pair is a variable and its gradient.
  void expectFiniteDifferences(const Tensor& results, const Values& seeds,
                               const std::vector<std::pair<Tensor, Tensor>>& pairs) {
    std::vector<Tensor> variables;
    std::vector<Tensor> gradients;
    for (const auto& [variable, gradient] : pairs) {
      ASSERT_EQ(gradient.shape(), variable.shape());
      variables.push_back(variable.flatten());
      gradients.push_back(gradient.flatten());
    }
    const Values claimed = values(concat(gradients));
    Values point = values(concat(variables));
    const std::string handle = std::to_string(++checks);
    graph.createHostWrite(handle, concat(variables));
    graph.createHostRead(handle, results);
    poplar::Engine engine = loaded();
    const auto lossAt = [&](Values moved, std::size_t i, double step) {
      moved[i] += step;
      engine.writeTensor(handle, moved.data(), moved.data() + moved.size());
      engine.run();
      Values got(results.numElements());
      engine.readTensor(handle, got.data(), got.data() + got.size());
      return std::inner_product(got.begin(), got.end(), seeds.begin(), 0.0);
    };
    for (std::size_t i = 0; i < point.size(); ++i)
      EXPECT_NEAR(claimed[i], (lossAt(point, i, 1e-6) - lossAt(point, i, -1e-6)) / 2e-6, 1e-7) << i;
  }

  int checks = 0;
  Values xs = wavy(18, 1), ws = wavy(24, 2), us = wavy(16, 3), bs = wavy(12, 4);
};

TEST_F(Recurrent, LstmMatchesPlainLoops) {
  using namespace popnn::lstm;
  Values h = wavy(4, 5);
  Values c = wavy(4, 6);
  const LstmParams params(DOUBLE, 2, 3, {3, 2});
  const LstmState state = createInitialState(graph, params);
  const LstmWeights w = createWeights(graph, params);
  const auto [y, last] =
      lstmFwd(graph, params, {filled(state.output, h), filled(state.cellState, c)},
              filled(createInput(graph, params), xs),
              {filled(w.inputWeights, ws), filled(w.outputWeights, us), filled(w.biases, bs)},
              nullptr, prog);
  Values expected;
  for (int time = 0; time < 3; ++time) {
    for (int i = 0; i < 4; ++i) {
      const int row = time * 2 + i / 2;
      const auto gate = [&](int g) {
        return fromInput(g, row, i % 2) + fromState(g, h, row, i % 2) + bs[g * 2 + i % 2];
      };
      c[i] = sigmoid(gate(0)) * c[i] + sigmoid(gate(1)) * std::tanh(gate(2));
      expected.push_back(sigmoid(gate(3)) * std::tanh(c[i]));
    }
    h.assign(expected.end() - 4, expected.end());
  }
  EXPECT_THAT(values(y), near(expected));
  EXPECT_THAT(values(last), near(c));
}

TEST_F(Recurrent, LstmGradientsMatchFiniteDifferences) {
  using namespace popnn::lstm;
  for (const bool isSequence : {true, false}) {
    LstmParams params(DOUBLE, 2, 3, {3, 2});
    params.outputFullSequence = isSequence;
    const LstmState state{input(DOUBLE, {2, 2}, wavy(4, 5)), input(DOUBLE, {2, 2}, wavy(4, 6))};
    const LstmWeights w = createWeights(graph, params);
    const Tensor x = filled(createInput(graph, params), xs);
    Tensor kept;
    const auto [y, last] =
        lstmFwd(graph, params, state, x,
                {filled(w.inputWeights, ws), filled(w.outputWeights, us), filled(w.biases, bs)},
                &kept, prog);
    const Values seeds = wavy(16, 7);
    const Tensor dLast = input(DOUBLE, {2, 2}, wavy(4, 7));
    const Tensor dy = filled(graph.clone(y), {seeds.begin() + 4, seeds.end()});
    Tensor dx;
    LstmWeights dw;
    const LstmState dState =
        lstmBwdWithWU(graph, params, prog, state, kept, w, x, y, dy, &dLast, &dx, dw);
    expectFiniteDifferences(concat(last.flatten(), y.flatten()), seeds,
                            {{x, dx},
                             {state.output, dState.output},
                             {state.cellState, dState.cellState},
                             {w.inputWeights, dw.inputWeights},
                             {w.outputWeights, dw.outputWeights},
                             {w.biases, dw.biases}});
    EXPECT_REFUSED(
        lstmBwd(graph, params, prog, state, kept, w, x, y, dy[0], nullptr, nullptr, nullptr),
        poputil::poplibs_error, "output gradient");
  }
}

TEST_F(Recurrent, GruGradientsMatchFiniteDifferences) {
  using namespace popnn::gru;
  for (const bool after : {false, true}) {
    GruParams params(DOUBLE, 2, 3, {3, 2});
    params.resetAfter = after;
    const Tensor state = filled(createInitialState(graph, params), wavy(4, 5));
    const GruWeights w = createWeights(graph, params);
    const Tensor x = filled(createInput(graph, params), xs);
    Tensor kept;
    const Tensor y =
        gruFwd(graph, params, state, x,
               {filled(w.inputWeights, ws), filled(w.outputWeights, us), filled(w.biases, bs)},
               &kept, prog);
    const Values seeds = wavy(12, 7);
    Tensor dx;
    GruWeights dw;
    const Tensor dState = gruBwdWithWU(graph, params, prog, state, kept, w, x, y,
                                       input(DOUBLE, {3, 2, 2}, seeds), &dx, dw);
    expectFiniteDifferences(y, seeds,
                            {{x, dx},
                             {state, dState},
                             {w.inputWeights, dw.inputWeights},
                             {w.outputWeights, dw.outputWeights},
                             {w.biases, dw.biases}});
  }
}

TEST_F(Recurrent, GruMatchesPlainLoops) {
  using namespace popnn::gru;
  for (const bool after : {false, true}) {
    Values h = wavy(4, 5);
    GruParams params(DOUBLE, 2, 3, {3, 2});
    params.resetAfter = after;
    params.outputFullSequence = false;
    const GruWeights w = createWeights(graph, params);
    const Tensor y =
        gruFwd(graph, params, filled(createInitialState(graph, params), h),
               filled(createInput(graph, params), xs),
               {filled(w.inputWeights, ws), filled(w.outputWeights, us), filled(w.biases, bs)},
               nullptr, prog);
    for (int time = 0; time < 3; ++time) {
      const auto fresh = [&](int g, int i) {
        return fromInput(g, time * 2 + i / 2, i % 2) + bs[g * (after ? 4 : 2) + i % 2];
      };
      const auto recalled = [&](int g, const Values& state, int i) {
        return fromState(g, state, i / 2, i % 2) + (after ? bs[g * 4 + 2 + i % 2] : 0);
      };
      const auto gate = [&](int g, int i) { return sigmoid(fresh(g, i) + recalled(g, h, i)); };
      Values reset(4);
      Values next(4);
      for (int i = 0; i < 4; ++i) reset[i] = gate(0, i) * h[i];
      for (int i = 0; i < 4; ++i) {
        const double past = after ? gate(0, i) * recalled(2, h, i) : recalled(2, reset, i);
        next[i] = gate(1, i) * h[i] + (1 - gate(1, i)) * std::tanh(fresh(2, i) + past);
      }
      h = next;
    }
    EXPECT_THAT(values(y), near(h));
  }
}

}  // namespace
}  // namespace abele
