#include "program/view.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "support/random.hpp"

namespace abele::program {
namespace {

constexpr std::int64_t variableSpacing = 1'000'000;

Shape indexAt(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

std::int64_t dot(const Shape& a, const Shape& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), std::int64_t{0});
}

/// The naive model: the address of every element, in row-major order.
struct Table {
  Shape shape;
  std::vector<std::int64_t> addresses;

  std::int64_t at(const Shape& index) const {
    return addresses.at(dot(index, rowMajorStrides(shape)));
  }

  static Table tabulate(const Shape& shape, const std::function<std::int64_t(Shape)>& address) {
    Table table{shape};
    for (std::int64_t i = 0; i < elementCount(shape); ++i) {
      table.addresses.push_back(address(indexAt(i, shape)));
    }
    return table;
  }
};

std::vector<std::int64_t> addressesOf(const Region& region) {
  return Table::tabulate(region.shape,
                         [&](const Shape& index) {
                           return region.variable * variableSpacing + region.offset +
                                  dot(index, region.strides);
                         })
      .addresses;
}

std::vector<std::int64_t> addressesOf(const View& view) {
  std::vector<std::int64_t> addresses(view.size(), -1);
  for (const Piece& piece : view.pieces()) {
    const auto sources = addressesOf(piece.source(view.type()));
    const auto positions = addressesOf(piece.destination(0, view.type()));
    for (std::size_t i = 0; i < sources.size(); ++i) {
      EXPECT_EQ(addresses.at(positions[i]), -1) << "two pieces claim one position";
      addresses.at(positions[i]) = sources[i];
    }
  }
  return addresses;
}

View fresh(VariableId variable, const Shape& shape) {
  return View(Region::dense(variable, DataType::FLOAT, shape));
}

/// A view and its model, put through the same operations.
struct Twin {
  View view;
  Table table;

  explicit Twin(View start) : view(std::move(start)), table{view.shape(), addressesOf(view)} {}

  void mutate(test::Random& random) {
    const Table old = table;
    Shape shape = old.shape;
    const std::int64_t axis = random.below(view.rank());
    switch (random.below(7)) {
      case 0:
        table.shape = random.factorisation(view.size());
        view = view.reshape(table.shape);
        break;
      case 1: {
        const Axes order = random.permutation(view.rank());
        view = view.permute(order);
        table = Table::tabulate(pick(shape, order), [&](const Shape& index) {
          return old.at(pick(index, inversePermutation(order)));
        });
        break;
      }
      case 2: {
        const std::int64_t begin = random.below(ceilDiv(shape[axis], 2));
        const std::int64_t end = random.between(begin + 1, shape[axis]);
        const std::int64_t step = random.chance(0.5) ? 1 : random.between(2, 4);
        view = view.slice(axis, begin, end, step);
        shape[axis] = ceilDiv(end - begin, step);
        table = Table::tabulate(shape, [&](Shape index) {
          index[axis] = begin + index[axis] * step;
          return old.at(index);
        });
        break;
      }
      case 3:
        view = view.reverse(axis);
        table = Table::tabulate(shape, [&](Shape index) {
          index[axis] = shape[axis] - 1 - index[axis];
          return old.at(index);
        });
        break;
      case 4:
        shape.insert(shape.begin() + axis, random.between(1, 3));
        view = view.repeat(axis, shape[axis]);
        table = Table::tabulate(shape, [&](Shape index) {
          index.erase(index.begin() + axis);
          return old.at(index);
        });
        break;
      case 5:
        std::ranges::replace(shape, 1, 2);
        view = view.broadcastTo(shape);
        table = Table::tabulate(shape, [&](Shape index) {
          for (std::size_t i = 0; i < index.size(); ++i) index[i] %= old.shape[i];
          return old.at(index);
        });
        break;
      default: {
        shape[axis] = random.between(1, 3);
        const Twin other = random.chance(0.5) ? *this : Twin(fresh(random.below(3), shape));
        view = concat(std::array{view, other.view}, axis);
        shape[axis] = old.shape[axis] + other.table.shape[axis];
        table = Table::tabulate(shape, [&](Shape index) {
          if (index[axis] < old.shape[axis]) return old.at(index);
          index[axis] -= old.shape[axis];
          return other.table.at(index);
        });
      }
    }
  }
};

TEST(View, RandomChainsIndexLikeATable) {
  for (int seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    test::Random random(seed);
    Twin twin(fresh(0, random.shape(random.between(1, 4), 6)));
    for (int i = 0; i < 8 && twin.view.size() < 400; ++i) {
      twin.mutate(random);
      ASSERT_EQ(twin.view.shape(), twin.table.shape);
      ASSERT_EQ(addressesOf(twin.view), twin.table.addresses);
      for (const auto& region : {twin.view.asRegion(), twin.view.asFlatRegion()}) {
        if (!region) continue;
        ASSERT_EQ(addressesOf(*region), twin.table.addresses);
      }
    }
  }
}

TEST(View, StridedOperationsKeepOneRegionHoweverLarge) {
  const View view = fresh(0, {1000, 2000, 3000})
                        .permute({2, 0, 1})
                        .slice(1, 10, 990, 7)
                        .reverse(2)
                        .reshape({30, 100, 140, 2000})
                        .repeat(1, 5);
  const Region expected{0,
                        DataType::FLOAT,
                        60'000'000 + 1999 * 3000,
                        {30, 5, 100, 140, 2000},
                        {100, 0, 1, 42'000'000, -3000}};
  EXPECT_EQ(view.asRegion(), expected);
}

TEST(View, FlatteningChannelsLastStaysOnePiece) {
  const View flat =
      wholeVariable(0, DataType::FLOAT, {8, 64, 7, 7}, {0, 2, 3, 1}).reshape({8, 3136});
  EXPECT_FALSE(flat.asRegion());
  EXPECT_EQ(flat.asFlatRegion()->strides, (Shape{3136, 1, 64}));
}

TEST(View, NeighbouringSlicesJoinAgain) {
  const View whole = fresh(0, {4, 1000});
  std::vector<View> columns;
  columns.reserve(100);
  for (std::int64_t i = 0; i < 1000; i += 10) columns.push_back(whole.slice(1, i, i + 10));
  EXPECT_EQ(concat(columns, 1).asRegion(), whole.asRegion());
}

TEST(View, MemoryOrderFollowsTheStrides) {
  const View channelsLast = wholeVariable(0, DataType::FLOAT, {2, 3, 4, 5}, {0, 2, 3, 1});
  EXPECT_EQ(channelsLast.memoryOrder(), (Axes{0, 2, 3, 1}));
  EXPECT_TRUE(channelsLast.permute(channelsLast.memoryOrder()).asRegion()->isDense());
}

TEST(View, EmptyViewsFlowThrough) {
  const View empty = fresh(0, {3, 4}).slice(1, 2, 2);
  EXPECT_TRUE(empty.permute({1, 0}).reverse(0).repeat(0, 2).pieces().empty());
  EXPECT_EQ(concat(std::array{empty, fresh(1, {3, 2})}, 1).asRegion(), fresh(1, {3, 2}).asRegion());
}

}  // namespace
}  // namespace abele::program
