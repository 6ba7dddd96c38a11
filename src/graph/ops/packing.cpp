// Codes of a few bits, packed into bytes. A packed weight is a constant, so it is unpacked once,
// when the model is compiled.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "graph/ops/families.hpp"

namespace abele::ops {
namespace {

using enum DataType;

std::int64_t widthOf(Value rows) { return rows.shape()[1]; }

Value powersOf(Graph& graph, std::int64_t radix, std::int64_t count) {
  Shape powers{1};
  while (std::ssize(powers) < count) powers.push_back(powers.back() * radix);
  return constant(graph, Array::of({count}, powers));
}

/// Each entry of the INT64 rows becomes `count` digits, the least significant first.
Value toDigits(Value rows, std::int64_t radix, std::int64_t count) {
  const Value shifted = reshape(rows, {rows.size(), 1}) / powersOf(rows.graph(), radix, count);
  return reshape(remainder(shifted, scalarLike(rows, radix)),
                 {rows.shape()[0], widthOf(rows) * count});
}

/// The reverse. Zeros complete each row's last number.
Value fromDigits(Value rows, std::int64_t radix, std::int64_t count) {
  const Shape shape{rows.shape()[0], ceilDiv(widthOf(rows), count)};
  const Value whole = pad(rows, {0, 0, 0, shape[1] * count - widthOf(rows)});
  const Value digits = reshape(whole, {elementCount(shape), count});
  return reshape(sum(digits * powersOf(rows.graph(), radix, count), {1}), shape);
}

/// Groups of codes are numbers in a radix, and each takes `width` bits.
struct Packing {
  std::int64_t radix;
  std::int64_t group;
  std::int64_t width = 0;
  std::int64_t wordBits;

  Packing(const Node& n, DataType word)
      : radix(n.integer("radix", 0)),
        group(n.integer("group_size", 1)),
        wordBits(8 * static_cast<std::int64_t>(sizeOf(word))) {
    require(word == UINT8 || word == UINT32, "words must be UINT8 or UINT32, but are {}", word);
    require(n.has("radix") != n.has("bits") && n.has("radix") == n.has("group_size"),
            "it needs either 'bits', or both 'radix' and 'group_size'");
    if (const std::int64_t bits = n.integer("bits", 0); 1 <= bits && bits <= 8) radix = 1 << bits;
    require(2 <= radix && radix <= 256 && group > 0,
            "'bits' must be 1 to 8, 'radix' 2 to 256, and 'group_size' positive");
    std::uint64_t values = 1;
    for (std::int64_t i = 0; i < group; ++i) {
      require(std::cmp_less_equal(values, std::numeric_limits<std::int64_t>::max() / radix),
              "{} digits in radix {} do not fit 63 bits", group, radix);
      values *= radix;
    }
    width = static_cast<std::int64_t>(std::bit_width(values - 1));
  }
};

/// Applies a function of INT64 rows along the node's axis.
Value alongRows(const Node& n, DataType type, const std::function<Value(Value)>& convert) {
  const Axes order = movingAxis(n.input().rank(), n.axis(-1), n.input().rank() - 1);
  const Value x = transpose(cast(n.input(), INT64), order);
  const Shape others = x.sizes(0, x.rank() - 1);
  const Value rows = convert(reshape(x, {elementCount(others), x.shape().back()}));
  return transpose(reshape(cast(rows, type), concatenated(others, {widthOf(rows)})),
                   inversePermutation(order));
}

Value pack(const Node& n) {
  const DataType word = n.dataType("output_type", UINT8);
  const Packing p(n, word);
  return alongRows(n, word, [&](Value codes) {
    return fromDigits(toDigits(fromDigits(codes, p.radix, p.group), 2, p.width), 2, p.wordBits);
  });
}

Value unpack(const Node& n) {
  const Packing p(n, n.input().type());
  const std::int64_t count = n.integer("count");
  return alongRows(n, UINT8, [&](Value words) {
    const std::int64_t bits = elementCount({ceilDiv(elementCount({count}), p.group), p.width});
    require(widthOf(words) == ceilDiv(bits, p.wordBits), "{} codes take {} words, but there are {}",
            count, ceilDiv(bits, p.wordBits), widthOf(words));
    const Value groups = fromDigits(slice(toDigits(words, 2, p.wordBits), 1, 0, bits), 2, p.width);
    return slice(toDigits(groups, p.radix, p.group), 1, 0, count);
  });
}

/// The fields of 1, 2, 4 or 8 bits in rows of bytes, as FLOATs. Each run of bytes gives all its
/// lowest fields, then all its next ones, and so on.
Value fieldsOf(Value bytes, std::int64_t bits, std::int64_t run = 1) {
  require(bytes.type() == UINT8, "packed data must be UINT8, but is {}", bytes.type());
  const Value shifts = cast(iota(bytes.graph(), 8 / bits, 1, 3) * bits, UINT8);
  const Value shifted = shiftRight(reshape(bytes, {bytes.size() / run, 1, run}), shifts);
  const Value fields = bitwiseAnd(shifted, scalarLike(bytes, (1 << bits) - 1));
  return reshape(cast(fields, FLOAT), {bytes.shape()[0], widthOf(bytes) * 8 / bits});
}

/// Gives each entry of the rows to an equal share of `width` places.
Value spread(Value rows, std::int64_t width) {
  const Value copies =
      expand(reshape(rows, {rows.size(), 1}), {rows.size(), width / widthOf(rows)});
  return reshape(copies, {rows.shape()[0], width});
}

Value scaledBy(Value scales, Value codes) { return spread(scales, widthOf(codes)) * codes; }

Value lookUp(const std::vector<float>& table, Value codes) {
  return gather(constant(codes.graph(), Array::of({std::ssize(table)}, table)), cast(codes, INT64));
}

/// GGUF's blocks, one to a row. All that is read from them is FLOAT.
struct Blocks {
  Value bytes;

  Value fields(std::int64_t begin, std::int64_t end, int bits = 8, int run = 1) const {
    return fieldsOf(slice(bytes, 1, begin, end), bits, run);
  }
  Value signedBytes(std::int64_t begin, std::int64_t end) const {
    return cast(bitCast(slice(bytes, 1, begin, end), INT8), FLOAT);
  }
  Value half(std::int64_t at) const { return cast(bitCast(word(at, UINT16), FLOAT16), FLOAT); }
  Value single(std::int64_t at) const { return bitCast(word(at, UINT32), FLOAT); }

 private:
  Value word(std::int64_t at, DataType type) const {
    const auto size = static_cast<std::int64_t>(sizeOf(type));
    return cast(fromDigits(cast(slice(bytes, 1, at, at + size), INT64), 256, size), type);
  }
};

/// Q4_K and Q5_K keep eight scales and eight minima of six bits each in bytes 4 to 15.
Value withSixBitScales(const Blocks& b, Value codes) {
  const Value tops = floor(b.fields(4, 12) / 64);
  const Value firsts = b.fields(4, 12) - 64 * tops;
  const Value lasts = b.fields(12, 16, 4, 4) + 16 * tops;
  const auto eight = [&](std::int64_t at) {
    return concat({slice(firsts, 1, at, at + 4), slice(lasts, 1, at, at + 4)}, 1);
  };
  return scaledBy(b.half(0) * eight(0), codes) - spread(b.half(2) * eight(4), 256);
}

/// A byte holds base-3 digits as a fraction of 256, the first of them the most significant.
Value ternaryFractions(const Blocks& b) {
  Values digits;
  for (const auto [begin, end, count] : {std::array{0, 32, 5}, {32, 48, 5}, {48, 52, 4}}) {
    for (int i = 0; i < count; ++i) {
      const Value moved = b.fields(begin, end) * (std::pow(3, i) / 256);
      digits.push_back(floor((moved - floor(moved)) * 3));
    }
  }
  return concat(digits, 1);
}

Value nonLinearCodes(Value codes) {
  return lookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, codes);
}

/// 4-bit floats, in halves, times the scales that bytes stand for.
Value fourBitFloats(Value codes, Value scaleBytes, float (*scaleOf)(int byte)) {
  std::vector<float> scales(256);
  for (int byte = 0; byte < 256; ++byte) scales[byte] = scaleOf(byte);
  return scaledBy(lookUp(scales, scaleBytes),
                  lookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes));
}

/// Half of an 8-bit float with four bits of exponent. Its NaN counts as 0.
float halfOfE4M3(int byte) {
  const int exponent = byte >> 3 & 15;
  const auto significand = static_cast<float>((byte & 7) + (exponent > 0 ? 8 : 0));
  return byte == 127 ? 0 : std::ldexp(significand, std::max(exponent, 1) - 11);
}

struct Format {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  Value (*decode)(const Blocks&);
};

using B = const Blocks&;
// clang-format off
constexpr auto formats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18, [](B b) { return b.half(0) * (2 * b.fields(2, 18, 1) - 1); }},
    {"gguf:q2_0", 64, 18, [](B b) { return b.half(0) * (b.fields(2, 18, 2) - 1); }},
    {"gguf:q4_0", 32, 18, [](B b) { return b.half(0) * (b.fields(2, 18, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](B b) { return b.half(0) * b.fields(4, 20, 4, 16) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b) {
       return b.half(0) * (b.fields(6, 22, 4, 16) + 16 * b.fields(2, 6, 1) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b) {
       return b.half(0) * (b.fields(8, 24, 4, 16) + 16 * b.fields(4, 8, 1)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b) { return b.half(0) * b.signedBytes(2, 34); }},
    {"gguf:q8_1", 32, 36, [](B b) { return b.half(0) * b.signedBytes(4, 36); }},
    {"gguf:q2_k", 256, 84, [](B b) {
       const Value nibbles = b.fields(0, 16, 4, 16);
       return scaledBy(b.half(80) * slice(nibbles, 1, 0, 16), b.fields(16, 80, 2, 32)) -
              spread(b.half(82) * slice(nibbles, 1, 16, 32), 256); }},
    {"gguf:q3_k", 256, 110, [](B b) {
       return scaledBy(b.half(108) * (b.fields(96, 104, 4, 8) + 16 * b.fields(104, 108, 2, 4) - 32),
                       b.fields(32, 96, 2, 32) + 4 * b.fields(0, 32, 1, 32) - 4); }},
    {"gguf:q4_k", 256, 144, [](B b) { return withSixBitScales(b, b.fields(16, 144, 4, 32)); }},
    {"gguf:q5_k", 256, 176, [](B b) {
       return withSixBitScales(b, b.fields(48, 176, 4, 32) + 16 * b.fields(16, 48, 1, 32)); }},
    {"gguf:q6_k", 256, 210, [](B b) {
       return scaledBy(b.half(208) * b.signedBytes(192, 208),
                       b.fields(0, 128, 4, 64) + 16 * b.fields(128, 192, 2, 32) - 32); }},
    {"gguf:q8_k", 256, 292, [](B b) { return b.single(0) * b.signedBytes(4, 260); }},
    {"gguf:iq4_nl", 32, 18, [](B b) { return b.half(0) * nonLinearCodes(b.fields(2, 18, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, [](B b) {
       return scaledBy(b.half(0) * (b.fields(4, 8, 4) + 16 * b.fields(2, 4, 2) - 32),
                       nonLinearCodes(b.fields(8, 136, 4, 16))); }},
    {"gguf:tq1_0", 256, 54, [](B b) { return b.half(52) * (ternaryFractions(b) - 1); }},
    {"gguf:tq2_0", 256, 66, [](B b) { return b.half(64) * (b.fields(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, [](B b) {
       return fourBitFloats(b.fields(1, 17, 4, 16), b.fields(0, 1),
                            [](int byte) { return std::ldexp(1.0F, byte - 128); }); }},
    {"gguf:nvfp4", 64, 36, [](B b) {
       return fourBitFloats(b.fields(4, 36, 4, 8), b.fields(0, 4), halfOfE4M3); }},
});
// clang-format on

Value dequantizePacked(const Node& n) {
  const auto* format = std::ranges::find(formats, n.text("format"), &Format::name);
  require(format != formats.end(), "the 'format' {} is not supported", n.text("format"));
  const Shape shape = n.ints("shape");
  const Shape blocks{elementCount(shape) / format->elements, format->bytes};
  require(!shape.empty() && shape.back() % format->elements == 0 &&
              n.input().size() == elementCount(blocks),
          "{} bytes do not hold the shape {}, in blocks of {} elements and {} bytes",
          n.input().size(), shape, format->elements, format->bytes);
  return cast(reshape(format->decode({reshape(n.input(), blocks)}), shape),
              n.dataType("output_dtype", FLOAT));
}

/// Each column of the weights is a row of blocks, with a scale and a zero point for each.
Value matMulNBits(const Node& n) {
  const std::int64_t bits = n.integer("bits", 4);
  const std::int64_t columns = n.integer("N");
  const std::int64_t block = n.integer("block_size");
  require(bits == 2 || bits == 4 || bits == 8, "'bits' must be 2, 4 or 8, but is {}", bits);
  require(columns > 0 && block > 0 && n.integer("K") > 0,
          "'K', 'N' and 'block_size' must be positive");
  require(!n.input(4) && !n.flag("weight_prepacked"), "'g_idx' and prepacking are not supported");
  const std::int64_t blocks = ceilDiv(n.integer("K"), block);
  const auto unpacked = [&](Value x, std::int64_t count) {
    if (isFloat(x.type())) return cast(reshape(x, {columns, count}), FLOAT);
    return slice(fieldsOf(reshape(x, {columns, ceilDiv(count * bits, 8)}), bits), 1, 0, count);
  };
  const Value codes = unpacked(n.input(1), elementCount({blocks, block}));
  const Value zeros = n.input(3) ? spread(unpacked(n.input(3), blocks), widthOf(codes))
                                 : scalarLike(codes, 1 << (bits - 1));
  const Value weights =
      slice(scaledBy(unpacked(n.input(2), blocks), codes - zeros), 1, 0, n.integer("K"));
  return plus(matMul(n.input(), cast(transpose(weights, {1, 0}), n.input().type())), n.input(5));
}

}  // namespace

Operators packing() {
  return {
      formula("Pack", {}, pack),
      formula("Unpack", {2}, unpack).withStatic({{1, "count"}}),
      formula("DequantizePacked", {}, dequantizePacked),
      formula("MatMulNBits", {3, 6}, matMulNBits)
          .in(microsoftDomain)
          .withStatic({{2}, {3}})
          .with(&Operator::takesLiveRows),
  };
}

}  // namespace abele::ops
