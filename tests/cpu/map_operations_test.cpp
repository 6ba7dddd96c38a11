// Each operation of a Map, on every type and instruction set, against plain C++.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "core/element_types.hpp"
#include "cpu/simd.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Expression;
using program::Opcode;
using enum DataType;
using enum Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr std::array allTypes{FLOAT, FLOAT16, BFLOAT16, DOUBLE, INT8,   INT16, INT32,
                              INT64, UINT8,   UINT16,   UINT32, UINT64, BOOL};

class MapOperations : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, MapOperations, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

/// The operation's result, cast to `type` in the same Map if that is given.
Array evaluate(Opcode opcode, const std::vector<Array>& operands, DataType type = UNDEFINED) {
  Machine machine;
  Expression e;
  std::vector<program::View> inputs;
  std::vector<Expression::Id> ids;
  for (const Array& operand : operands) {
    ids.push_back(e.input(std::ssize(ids), operand.type()));
    inputs.push_back(machine.variable(operand));
  }
  Expression::Id result = opcode == Cast ? ids[0] : e.apply(opcode, ids);
  if (type != UNDEFINED) result = e.cast(result, type);
  const program::View out = machine.zeros(e[result].type, operands[0].shape());
  machine.run([&](program::Builder& b) { b.map(e, {result}, inputs, {out}, "map"); });
  return machine.read(out);
}

template <class T>
Array arrayOf(const std::vector<T>& values) {
  return Array::of<T>({std::ssize(values)}, values);
}

Array specialValues(DataType type) {
  if (!isFloat(type)) {
    const auto top = static_cast<std::int64_t>(std::uint64_t{1} << (8 * sizeOf(type) - 1));
    return arrayOf<std::int64_t>(
               {0, 1, -1, 2, -2, 3, 7, 8, -7, 31, 32, 63, 64, 100, top, ~top, 16777217})
        .as(type);
  }
  return arrayOf<double>({0,
                          -0.0,
                          1,
                          -1,
                          0.5,
                          -0.5,
                          2,
                          3,
                          2.5,
                          -3.5,
                          0.3,
                          -0.7,
                          1e-7,
                          1e-40,
                          300.7,
                          -129,
                          65504,
                          65520,
                          1 + 0x1p-11 + 0x1p-40,
                          3e9,
                          -1e19,
                          3e38,
                          infinity,
                          -infinity,
                          std::nan("")})
      .as(type);
}

/// Every pair of special values, as two arrays.
std::vector<Array> specialPairs(DataType type) {
  const Array values = specialValues(type);
  const std::int64_t n = values.size();
  const std::size_t bytes = sizeOf(type);
  std::vector<Array> pairs{Array(type, {n * n}), Array(type, {n * n})};
  for (std::int64_t i = 0; i < n * n; ++i) {
    std::copy_n(values.bytes() + i / n * bytes, bytes, pairs[0].bytes() + i * bytes);
    std::copy_n(values.bytes() + i % n * bytes, bytes, pairs[1].bytes() + i * bytes);
  }
  return pairs;
}

/// The error in units of the last place of `type`. Signs, infinities and NaN must be right.
double ulps(double actual, double exact, DataType type) {
  if (std::isnan(exact) || std::isnan(actual))
    return std::isnan(exact) == std::isnan(actual) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(exact)) return infinity;
  const double rounded =
      withElementType(type, [&]<class T>() { return convert<double>(convert<T>(exact)); });
  if (actual == rounded) return 0;
  if (std::isinf(rounded)) return infinity;
  const int fractionBits = type == DOUBLE ? 52 : type == FLOAT ? 23 : type == FLOAT16 ? 10 : 7;
  const int lowest = type == DOUBLE ? -1022 : type == FLOAT16 ? -14 : -126;
  return std::ldexp(std::abs(actual - exact), fractionBits - std::max(std::ilogb(exact), lowest));
}

struct RealFunction {
  double (*exact)(double, double);
  double mostUlps = 0;
};

template <double (*function)(double)>
double ofFirst(double x, double /*unused*/) {
  return function(x);
}

const std::map<Opcode, RealFunction> realFunctions{
    {Abs, {ofFirst<std::fabs>}},
    {Negate, {[](double x, double) { return -x; }}},
    {Sign, {[](double x, double) { return x > 0   ? 1
                                          : x < 0 ? -1
                                                  : x; }}},
    {Add, {[](double x, double y) { return x + y; }}},
    {Subtract, {[](double x, double y) { return x - y; }}},
    {Multiply, {[](double x, double y) { return x * y; }}},
    {Divide, {[](double x, double y) { return x / y; }}},
    {Remainder, {std::fmod}},
    {Power, {std::pow, 2}},
    {Min, {[](double x, double y) { return std::isnan(x) || x < y ? x : y; }}},
    {Max, {[](double x, double y) { return std::isnan(x) || x > y ? x : y; }}},
    {Sqrt, {ofFirst<std::sqrt>}},
    {Cbrt, {ofFirst<std::cbrt>, 3}},
    {Exp, {ofFirst<std::exp>, 2}},
    {Exp2, {ofFirst<std::exp2>, 3}},
    {Expm1, {ofFirst<std::expm1>, 3}},
    {Log, {ofFirst<std::log>, 2}},
    {Log1p, {ofFirst<std::log1p>, 2}},
    {Sin, {ofFirst<std::sin>, 3}},
    {Cos, {ofFirst<std::cos>, 3}},
    {Tan, {ofFirst<std::tan>, 3}},
    {Asin, {ofFirst<std::asin>, 3}},
    {Acos, {ofFirst<std::acos>, 3}},
    {Atan, {ofFirst<std::atan>, 3}},
    {Atan2, {std::atan2, 3}},
    {Sinh, {ofFirst<std::sinh>, 3}},
    {Cosh, {ofFirst<std::cosh>, 3}},
    {Tanh, {ofFirst<std::tanh>, 3}},
    {Asinh, {ofFirst<std::asinh>, 3}},
    {Acosh, {ofFirst<std::acosh>, 3}},
    {Atanh, {ofFirst<std::atanh>, 3}},
    {Sigmoid, {[](double x, double) { return 1 / (1 + std::exp(-x)); }, 3}},
    {Erf, {ofFirst<std::erf>, 3}},
    {Erfc, {ofFirst<std::erfc>, 7}},
    {Ceil, {ofFirst<std::ceil>}},
    {Floor, {ofFirst<std::floor>}},
    {Truncate, {ofFirst<std::trunc>}},
    {Round, {ofFirst<std::round>}},
    {RoundEven, {ofFirst<std::rint>}},
    {Equal, {[](double x, double y) -> double { return x == y; }}},
    {NotEqual, {[](double x, double y) -> double { return x != y; }}},
    {Less, {[](double x, double y) -> double { return x < y; }}},
    {LessEqual, {[](double x, double y) -> double { return x <= y; }}},
};

void expectAccurate(Opcode opcode, std::vector<Array> operands) {
  const DataType type = operands[0].type();
  const std::vector<double> x = operands.front().toVector<double>();
  const std::vector<double> y = operands.back().toVector<double>();
  operands.resize(arity(opcode));
  // Widening in the same Map shows whether the result was rounded, and not just stored so.
  const std::vector<double> actual = evaluate(opcode, operands, DOUBLE).toVector<double>();
  const auto [exact, mostUlps] = realFunctions.at(opcode);
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_LE(ulps(actual[i], exact(x[i], y[i]), type), mostUlps)
        << fmt::format("{} {}({}, {}) gave {}", type, toString(opcode), x[i], y[i], actual[i]);
  }
}

TEST_P(MapOperations, FloatsOfEveryTypeMatchTheCLibrary) {
  for (const DataType type : {FLOAT, FLOAT16, BFLOAT16, DOUBLE}) {
    for (const auto& entry : realFunctions) expectAccurate(entry.first, specialPairs(type));
  }
}

TEST_P(MapOperations, VectorFunctionsAreAccurateOverTheWholeRange) {
  test::Random random(1);
  std::vector<float> x;
  for (int i = 0; i < 15'000; ++i) {
    x.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(random.below(1LL << 32))));
    for (const double limit : {1.5, 11.0, 105.0})
      x.push_back(static_cast<float>(random.uniform(-limit, limit)));
  }
  for (const Opcode opcode : {Exp, Expm1, Log, Log1p, Tanh, Sigmoid, Erf, Erfc})
    expectAccurate(opcode, {arrayOf(x)});
}

__extension__ using Wide = __int128;

/// In integers too wide to wrap. `width` is that of the type.
Wide exactInteger(Opcode opcode, Wide a, Wide b, int width) {
  const Wide modulus = Wide{1} << width;
  const auto bits = static_cast<std::uint64_t>(a & (modulus - 1));
  const int shift = b < 0 || b > width ? width : static_cast<int>(b);
  switch (opcode) {
    case Abs: return a < 0 ? -a : a;
    case Negate: return -a;
    case Sign: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
    case Divide: return b == 0 ? 0 : a / b;
    case Remainder: return b == 0 ? 0 : a % b;
    case Power: {
      if (b < 0) return a == 1 || a == -1 ? exactInteger(Power, a, -b, width) : 0;
      if (b == 0) return 1;
      const Wide root = exactInteger(Power, a, b / 2, width);
      return exactInteger(Multiply, exactInteger(Multiply, root, root, width), b % 2 == 1 ? a : 1,
                          width);
    }
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Not: return width == 1 ? 1 - a : ~a;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return Wide{bits} << shift;
    case ShiftRight: return Wide{bits} >> shift;
    case ShiftRightSigned: return (bits >= modulus / 2 ? bits - modulus : bits) >> shift;
    case PopCount: return std::popcount(bits);
    case LeadingZeros: return width - std::bit_width(bits);
    default: bug("an integer operation");
  }
}

TEST_P(MapOperations, IntegersWrapAfterEachOperation) {
  for (const DataType type : allTypes) {
    for (auto opcode = Abs; opcode < Opcode::Random;
         opcode = Opcode(static_cast<int>(opcode) + 1)) {
      if (isFloat(type) || !accepts(opcode, type)) continue;
      std::vector<Array> operands = specialPairs(type);
      const auto a = operands[0].toVector<std::int64_t>();
      const auto b = operands[1].toVector<std::int64_t>();
      const auto widened = [&](std::int64_t x) {
        return type == UINT64 ? Wide{static_cast<std::uint64_t>(x)} : x;
      };
      const int width = type == BOOL ? 1 : 8 * static_cast<int>(sizeOf(type));
      std::vector<std::int64_t> exact(a.size());
      for (std::size_t i = 0; i < a.size(); ++i) {
        exact[i] =
            static_cast<std::int64_t>(exactInteger(opcode, widened(a[i]), widened(b[i]), width));
      }
      operands.resize(arity(opcode));
      EXPECT_TRUE(sameBits(evaluate(opcode, operands, INT64), arrayOf(exact).as(type).as(INT64)))
          << type << " " << toString(opcode);
    }
  }
}

TEST_P(MapOperations, CastsAndSelectsEveryType) {
  for (const DataType from : allTypes) {
    const Array values = specialValues(from);
    for (const DataType to : allTypes) {
      EXPECT_TRUE(sameBits(evaluate(Cast, {values}, to), values.as(to))) << from << " to " << to;
    }
    const std::vector<Array> pairs = specialPairs(from);
    for (const bool first : {true, false}) {
      const Array condition = arrayOf(std::vector<bool>(pairs[0].size(), first));
      EXPECT_TRUE(sameBits(evaluate(Select, {condition, pairs[0], pairs[1]}), pairs[first ? 0 : 1]))
          << from;
    }
  }
}

TEST_P(MapOperations, ConvertsEverySmallFloatAndEveryTie) {
  for (const DataType type : {FLOAT16, BFLOAT16}) {
    const Array all(type, {1 << 16});
    std::iota(reinterpret_cast<std::uint16_t*>(all.bytes()),
              reinterpret_cast<std::uint16_t*>(all.bytes()) + all.size(), 0);
    EXPECT_TRUE(sameBits(evaluate(Cast, {all}), all)) << "a copy keeps even the bits of a NaN";
    EXPECT_TRUE(sameBits(evaluate(Cast, {all}, FLOAT), all.as(FLOAT))) << type;

    const std::vector<double> values = all.toVector<double>();
    std::vector<float> nearTies;
    for (std::size_t i = 1; i < values.size(); ++i) {
      const auto tie = static_cast<float>((values[i - 1] + values[i]) / 2);
      nearTies.insert(nearTies.end(),
                      {tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    EXPECT_TRUE(sameBits(evaluate(Cast, {arrayOf(nearTies)}, type), arrayOf(nearTies).as(type)))
        << type;
  }
}

using Words = std::array<std::uint32_t, 4>;

Words philox(Words x, std::uint32_t key0, std::uint32_t key1) {
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
    const std::uint64_t p = 0xD2511F53ULL * x[0];
    const std::uint64_t q = 0xCD9E8D57ULL * x[2];
    x = {std::uint32_t(q >> 32) ^ x[1] ^ key0, std::uint32_t(q),
         std::uint32_t(p >> 32) ^ x[3] ^ key1, std::uint32_t(p)};
  }
  return x;
}

TEST_P(MapOperations, RandomIsPhilox) {
  // The reference gives the answers that Philox's authors publish.
  ASSERT_EQ(philox({}, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  ASSERT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
  const std::vector<Array> pairs = specialPairs(UINT64);
  const auto bits = evaluate(Opcode::Random, pairs).toVector<std::uint64_t>();
  for (std::size_t i = 0; i < bits.size(); ++i) {
    const std::uint64_t key = pairs[0].data<std::uint64_t>()[i];
    const std::uint64_t counter = pairs[1].data<std::uint64_t>()[i];
    const Words words =
        philox({std::uint32_t(counter), std::uint32_t(counter >> 32)}, key, key >> 32);
    ASSERT_EQ(bits[i], std::uint64_t{words[1]} << 32 | words[0]);
  }
}

}  // namespace
}  // namespace abele::test
