// A step on live rows gives what the same step gives on a slice of them.

#include <gtest/gtest.h>

#include <cmath>

#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Reducer;
using program::View;

/// Runs a step at its bound with a count, and on slices, for several counts in turn.
class RowsTrial {
 public:
  static constexpr std::int64_t fixed = -1;
  using Step = std::function<void(Builder&, const std::vector<View>&)>;

  explicit RowsTrial(Random& random) : random_(random) {}

  /// The last one is the step's result. Its dead rows start as NaN, or as an index far out of
  /// range.
  void operand(const Array& values, std::int64_t liveAxis) {
    operands_.push_back({values, liveAxis});
  }

  void check(program::LiveRows rows, double tolerance, const Step& step) {
    Machine machine;
    std::vector<View> views;
    for (const Operand& each : operands_) {
      const Axes order = random_.permutation(std::ssize(each.values.shape()));
      views.push_back(machine.zeros(each.values.type(), pick(each.values.shape(), order))
                          .permute(inversePermutation(order)));
    }
    const View count = machine.zeros(DataType::INT64, {});
    machine.add([&](Builder& b) {
      b.useLiveRows(rows, count, "rows");
      step(b, views);
    });
    runtime::Executor& executor = machine.load(static_cast<int>(random_.between(1, 3)));

    for (const std::int64_t live :
         {random_.between(1, rows.bound), std::int64_t{0}, rows.bound, std::int64_t{1}}) {
      machine.write(count, Array::of<std::int64_t>({}, {live}));
      Machine plain;
      std::vector<View> slices;
      for (std::size_t i = 0; i < views.size(); ++i) {
        const auto& [values, axis] = operands_[i];
        machine.write(views[i], values);
        slices.push_back(firstRows(plain.variable(values.clone()), axis, live));
        if (axis == fixed) continue;
        const View dead = views[i].slice(axis, live, rows.bound);
        const Array poison(DataType::DOUBLE, dead.shape());
        std::fill_n(poison.data<double>(), poison.size(),
                    isFloat(values.type()) ? std::nan("") : 1e9);
        machine.write(dead, poison);
      }
      executor.run(0);
      plain.run([&](Builder& b) { step(b, slices); });
      const auto got =
          machine.values<double>(firstRows(views.back(), operands_.back().liveAxis, live));
      const auto expected = plain.values<double>(slices.back());
      for (std::size_t i = 0; i < got.size(); ++i) {
        if (got[i] != expected[i]) {
          ASSERT_NEAR(got[i], expected[i], tolerance) << live << " of " << rows.bound << " rows";
        }
      }
    }
  }

 private:
  struct Operand {
    Array values;
    std::int64_t liveAxis;
  };

  static View firstRows(const View& view, std::int64_t axis, std::int64_t count) {
    return axis == fixed ? view : view.slice(axis, 0, count);
  }

  Random& random_;
  std::vector<Operand> operands_;
};

/// Mostly small, and now and then with one axis long enough for blocks, segments and threads.
Shape pointsWithRows(Random& random, std::int64_t rank, std::int64_t axis) {
  Shape shape = random.shape(rank, 9);
  if (random.chance(0.5))
    shape[random.chance(0.6) ? axis : random.below(rank)] = random.between(100, 1500);
  shape[axis] = std::max<std::int64_t>(shape[axis], 2);
  return shape;
}

/// Where an axis lies among those that an operand has.
std::int64_t placeAmong(const Axes& axes, std::int64_t axis) {
  const auto place = std::ranges::find(axes, axis);
  return place == axes.end() ? RowsTrial::fixed : place - axes.begin();
}

TEST(LiveRows, ProductsSkipThemAlongAnyAxis) {
  for (int seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t axis = seed % 5;
    Shape points = pointsWithRows(random, 5, axis);
    if (seed % 3 == 0)
      points = {2, 2, random.between(2, 200), random.between(2, 200), random.between(2, 400)};
    const DataType type = random.chance(0.8) ? DataType::FLOAT : DataType::BFLOAT16;
    RowsTrial trial(random);
    for (const Axes& axes : {Axes{0, 1, 2, 4}, Axes{0, 1, 4, 3}, Axes{0, 1, 2, 3}})
      trial.operand(random.array(type, pick(points, axes)), placeAmong(axes, axis));
    trial.check({axis, points[axis]}, type == DataType::FLOAT ? 1e-3 : 0.3,
                [](Builder& b, const std::vector<View>& v) {
                  b.compute(program::MatMul{}, {v[0], v[1]}, {v[2]}, "product");
                });
  }
}

TEST(LiveRows, ReductionsWorkWithinThemAndOverThem) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t rank = random.between(1, 3);
    const std::int64_t axis = random.below(rank);
    const Shape points = pointsWithRows(random, rank, axis);
    Axes reduced = random.permutation(rank);
    reduced.resize(random.between(1, rank));
    const Axes kept = otherAxes(reduced, rank);
    const Reducer reducer = random.oneOf(std::array{Reducer::Add, Reducer::Max, Reducer::Min});
    RowsTrial trial(random);
    trial.operand(random.array(DataType::FLOAT, points), axis);
    trial.operand(random.array(DataType::FLOAT, pick(points, kept)), placeAmong(kept, axis));
    trial.check({axis, points[axis]}, 1e-3, [&](Builder& b, const std::vector<View>& v) {
      b.reduce(reducer, v[0], reduced, v[1], "reduce");
    });
  }
}

TEST(LiveRows, LookupsReadNoDeadIndex) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const std::int64_t axis = random.below(2);
    const Shape points = pointsWithRows(random, 2, axis);
    const Array table = random.array(DataType::FLOAT, {7, 1, 1});
    const Array values = random.array(DataType::FLOAT, points);
    RowsTrial trial(random);
    trial.operand(random.array(DataType::INT32, points, 0, 6.9), axis);
    const bool gathers = seed % 2 == 0;
    trial.operand(gathers ? table : values, gathers ? RowsTrial::fixed : axis);
    trial.operand(gathers ? values : table, gathers ? axis : RowsTrial::fixed);
    trial.check({axis, points[axis]}, 0, [&](Builder& b, const std::vector<View>& v) {
      if (!gathers) return b.scatter({Reducer::Add}, v[2], v[0], v[1], "scatter");
      b.compute(program::Gather{}, {v[1].broadcastTo(concatenated({7}, v[0].shape())), v[0]},
                {v[2]}, "gather");
    });
  }
}

TEST(LiveRows, ACountPastTheBoundIsAnError) {
  Machine machine;
  const View count = machine.variable(Array::of<std::int64_t>({}, {5}));
  const View rows = machine.zeros(DataType::FLOAT, {4});
  const View total = machine.zeros(DataType::FLOAT, {});
  const auto program = [&](Builder& b) {
    b.useLiveRows({0, 4}, count, "rows");
    b.reduce(Reducer::Add, rows, {0}, total, "sum");
  };
  EXPECT_THROW(machine.run(program), Error);
}

}  // namespace
}  // namespace abele::test
