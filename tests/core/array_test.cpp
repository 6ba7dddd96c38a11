#include "abele/array.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "abele/error.hpp"

namespace abele {
namespace {

TEST(Array, RowsAndReshapesShareTheElements) {
  const Array array = Array::of<int>({3, 2}, {1, 2, 3, 4, 5, 6});
  array.rows(1, 3).reshaped({4}).data<int>()[1] = 40;
  EXPECT_EQ(array.toVector<int>(), (std::vector{1, 2, 3, 40, 5, 6}));
}

TEST(Array, FloatsSaturateAsIntegers) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_EQ(Array::of<float>({5}, {-1.9F, 1.9F, 300, -300, nan}).toVector<std::int8_t>(),
            (std::vector<std::int8_t>{-1, 1, 127, -128, 0}));
}

TEST(Array, RefusesImpossibleShapesAndWrongTypes) {
  EXPECT_THROW(Array(DataType::FLOAT, {2, -1}), Error);
  EXPECT_THROW(Array(DataType::FLOAT, {1LL << 40, 1LL << 40, 0}), Error);
  EXPECT_THROW(Array(DataType::FLOAT, {2}).reshaped({3}), Error);
  EXPECT_THROW(Array(DataType::FLOAT, {2}).data<int>(), Error);
}

template <class Small>
void checkRoundingOfEveryValue(std::uint16_t infinity) {
  const auto valueOf = [](int bits) {
    Small small;
    small.bits = bits;
    return static_cast<double>(static_cast<float>(small));
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const double midpoint = (valueOf(bits) + valueOf(bits + 1)) / 2;
    ASSERT_EQ(Small(valueOf(bits)).bits, bits);
    ASSERT_EQ(Small(-valueOf(bits)).bits, bits | 0x8000);
    ASSERT_EQ(Small(std::nextafter(midpoint, 0)).bits, bits);
    ASSERT_EQ(Small(midpoint).bits, bits + bits % 2);
  }
  EXPECT_EQ(Small(1e300).bits, infinity);
  EXPECT_TRUE(std::isnan(static_cast<float>(Small(std::nan("")))));
}

TEST(SmallFloats, HalfRoundsToNearestEven) {
  checkRoundingOfEveryValue<Half>(0x7c00);
  EXPECT_EQ(Half(1).bits, 0x3c00);
  EXPECT_EQ(Half(0x1p-24).bits, 1);
  EXPECT_EQ(static_cast<float>(Half(65519)), 65504);
  EXPECT_EQ(Half(65520).bits, 0x7c00);
}

TEST(SmallFloats, BFloat16RoundsToNearestEven) {
  checkRoundingOfEveryValue<BFloat16>(0x7f80);
  EXPECT_EQ(BFloat16(1).bits, 0x3f80);
}

}  // namespace
}  // namespace abele
