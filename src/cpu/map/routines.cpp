// Chooses each routine, and holds the plain loops for what is too rare to deserve vector code.

#include "cpu/map/routines.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "core/element_types.hpp"
#include "core/error.hpp"
#include "cpu/map/scalar_math.hpp"

namespace abele::cpu::maps {
namespace {

using program::Opcode;
using program::Reducer;

constexpr int cheap = 2 * granule;
constexpr int costly = 30 * granule;

/// The C++ type of computedAs().
template <class T>
using Computed = std::conditional_t<
    std::is_same_v<T, double> || std::is_same_v<T, std::uint64_t>, T,
    std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, std::int64_t, float>>;

template <class Function>
decltype(auto) withComputedType(DataType type, Function&& function) {
  return withElementType(type,
                         [&]<class T>() { return function.template operator()<Computed<T>>(); });
}

/// The loop of a function that has no state, from sources of the types In.
template <class Out, class... In, class Function>
Routine loop(Function /*function*/, int cycles = cheap) {
  return {[](std::byte* out, const Source* in, std::int64_t count) {
            [&]<std::size_t... k>(std::index_sequence<k...>) {
              const Source sources[] = {in[k]...};
              for (std::int64_t i = 0; i < count; ++i) {
                const Out value = static_cast<Out>(Function{}(*sources[k].template at<In>(i)...));
                reinterpret_cast<Out*>(out)[i] = value;
              }
            }(std::index_sequence_for<In...>{});
          },
          cycles};
}

template <class T, T (*function)(T)>
Routine unary(int cycles = cheap) {
  return loop<Computed<T>, Computed<T>>([](T a) { return function(a); }, cycles);
}

template <class T, T (*function)(T, T)>
Routine binary(int cycles = cheap) {
  using C = Computed<T>;
  return loop<C, C, C>([](T a, T b) { return function(a, b); }, cycles);
}

/// Operations that do not depend on how narrow the type is.
template <class C>
Routine orderOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Sign: return unary<C, sign>();
    case Opcode::Min: return binary<C, smaller>();
    case Opcode::Max: return binary<C, larger>();
    case Opcode::Equal: return loop<float, C, C>([](C a, C b) { return a == b; });
    case Opcode::NotEqual: return loop<float, C, C>([](C a, C b) { return a != b; });
    case Opcode::Less: return loop<float, C, C>([](C a, C b) { return a < b; });
    case Opcode::LessEqual: return loop<float, C, C>([](C a, C b) { return a <= b; });
    case Opcode::Select:
      return loop<C, float, C, C>([](float condition, C a, C b) { return condition != 0 ? a : b; });
    default: bug("an operation that the type has");
  }
}

template <class T>
Routine numberOperation(Opcode opcode) {
  switch (opcode) {
    case Opcode::Abs: return unary<T, magnitude>();
    case Opcode::Negate: return unary<T, negated>();
    case Opcode::Add: return binary<T, plus>();
    case Opcode::Subtract: return binary<T, minus>();
    case Opcode::Multiply: return binary<T, times>();
    case Opcode::Divide: return binary<T, quotient>(4 * cheap);
    case Opcode::Remainder: return binary<T, remainderOf>(costly);
    case Opcode::Power: return binary<T, power>(costly);
    default: return orderOperation<Computed<T>>(opcode);
  }
}

template <class T>
Routine floatOperation(Opcode opcode) {
  const auto of = [](auto function) { return loop<T, T>(function, costly); };
  switch (opcode) {
    case Opcode::Sqrt: return of([](T x) { return std::sqrt(x); });
    case Opcode::Cbrt: return of([](T x) { return std::cbrt(x); });
    case Opcode::Exp: return of([](T x) { return std::exp(x); });
    case Opcode::Exp2: return of([](T x) { return std::exp2(x); });
    case Opcode::Expm1: return of([](T x) { return std::expm1(x); });
    case Opcode::Log: return of([](T x) { return std::log(x); });
    case Opcode::Log1p: return of([](T x) { return std::log1p(x); });
    case Opcode::Sin: return of([](T x) { return std::sin(x); });
    case Opcode::Cos: return of([](T x) { return std::cos(x); });
    case Opcode::Tan: return of([](T x) { return std::tan(x); });
    case Opcode::Asin: return of([](T x) { return std::asin(x); });
    case Opcode::Acos: return of([](T x) { return std::acos(x); });
    case Opcode::Atan: return of([](T x) { return std::atan(x); });
    case Opcode::Atan2: return loop<T, T, T>([](T y, T x) { return std::atan2(y, x); }, costly);
    case Opcode::Sinh: return of([](T x) { return std::sinh(x); });
    case Opcode::Cosh: return of([](T x) { return std::cosh(x); });
    case Opcode::Tanh: return of([](T x) { return std::tanh(x); });
    case Opcode::Asinh: return of([](T x) { return std::asinh(x); });
    case Opcode::Acosh: return of([](T x) { return std::acosh(x); });
    case Opcode::Atanh: return of([](T x) { return std::atanh(x); });
    case Opcode::Sigmoid: return unary<T, sigmoid>(costly);
    case Opcode::Erf: return of([](T x) { return std::erf(x); });
    case Opcode::Erfc: return of([](T x) { return std::erfc(x); });
    case Opcode::Ceil: return of([](T x) { return std::ceil(x); });
    case Opcode::Floor: return of([](T x) { return std::floor(x); });
    case Opcode::Truncate: return of([](T x) { return std::trunc(x); });
    case Opcode::Round: return of([](T x) { return std::round(x); });
    case Opcode::RoundEven: return of([](T x) { return std::nearbyint(x); });
    default: return numberOperation<T>(opcode);
  }
}

template <class T>
Routine integerOperation(Opcode opcode) {
  using C = Computed<T>;
  switch (opcode) {
    case Opcode::Not: return loop<C, C>([](T a) { return static_cast<T>(~a); });
    case Opcode::And: return loop<C, C, C>([](C a, C b) { return a & b; });
    case Opcode::Or: return loop<C, C, C>([](C a, C b) { return a | b; });
    case Opcode::Xor: return loop<C, C, C>([](C a, C b) { return a ^ b; });
    case Opcode::ShiftLeft: return binary<T, shiftedLeft>();
    case Opcode::ShiftRight: return binary<T, shiftedRight>();
    case Opcode::ShiftRightSigned: return binary<T, shiftedRightSigned>();
    case Opcode::PopCount: return loop<C, C>([](T a) { return std::popcount(bitsOf(a)); });
    case Opcode::LeadingZeros: return loop<C, C>([](T a) { return std::countl_zero(bitsOf(a)); });
    default: return numberOperation<T>(opcode);
  }
}

template <class T>
constexpr bool isIntegerType = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class T, T (*reduce)(T, T)>
void accumulate(std::byte* total, const std::byte* values, std::int64_t count) {
  T* out = reinterpret_cast<T*>(total);
  const T* in = reinterpret_cast<const T*>(values);
  for (std::int64_t i = 0; i < count; ++i) out[i] = reduce(out[i], in[i]);
}

template <class T, T (*reduce)(T, T)>
void fold(std::byte* out, const std::byte* values, program::Map::Extent extent) {
  for (std::int64_t slab = 0; slab < extent.outer; ++slab) {
    const T* in = reinterpret_cast<const T*>(values) + slab * extent.reduced * extent.inner;
    for (std::int64_t i = 0; i < extent.inner; ++i) {
      T total = in[i];
      for (std::int64_t row = 1; row < extent.reduced; ++row) {
        total = reduce(total, in[row * extent.inner + i]);
      }
      reinterpret_cast<T*>(out)[slab * extent.inner + i] = total;
    }
  }
}

template <class T, T (*reduce)(T, T)>
constexpr Reducing reducingBy{accumulate<T, reduce>, fold<T, reduce>};

template <std::size_t bytes>
void spread(std::byte* out, const Source* in, std::int64_t /*count*/) {
  std::byte value[bytes];
  std::memcpy(value, in[0].data, bytes);
  for (std::int64_t i = 0; i < stripe; ++i) std::memcpy(out + i * bytes, value, bytes);
}

template <std::size_t bytes>
void copy(std::byte* out, const Source* in, std::int64_t count) {
  const Source source = in[0];
  for (std::int64_t i = 0; i < count; i += granule) {
    std::memcpy(out + i * bytes, source.data + (i & source.mask) * bytes, granule * bytes);
  }
}

}  // namespace

Routine operation(Opcode opcode, DataType type) {
  if (const Routine vector = vectorRoutines().operation(opcode, type)) return vector;
  return withElementType(type, [opcode]<class T>() {
    if constexpr (isIntegerType<T>) {
      return integerOperation<T>(opcode);
    } else {
      return floatOperation<Computed<T>>(opcode);
    }
  });
}

Routine cast(DataType from, DataType to) {
  if (computedAs(from) == DataType::FLOAT && computedAs(to) == DataType::FLOAT) {
    const bool exact = to == DataType::FLOAT || from == DataType::BOOL;
    return exact ? Routine{} : vectorRoutines().rounding(to);
  }
  if (isInteger(from) && isInteger(to) && sizeOf(to) == 8) return {};
  return withComputedType(from, [to]<class From>() {
    return withElementType(to, []<class To>() {
      return loop<Computed<To>, From>([](From x) { return convert<Computed<To>>(convert<To>(x)); },
                                      isSmallFloat<To> ? costly : cheap);
    });
  });
}

Routine widening(DataType type) {
  return withElementType(type, [type]<class T>() {
    if constexpr (std::is_same_v<T, Computed<T>>) {
      return Routine{};
    } else if constexpr (isIntegerType<T>) {
      return loop<Computed<T>, T>([](T x) { return x; });
    } else {
      return vectorRoutines().widening(type);
    }
  });
}

Routine narrowing(DataType type) {
  return withElementType(type, [type]<class T>() {
    if constexpr (std::is_same_v<T, Computed<T>>) {
      return Routine{};
    } else if constexpr (isIntegerType<T>) {
      return loop<T, Computed<T>>([](Computed<T> x) { return x; });
    } else {
      return vectorRoutines().narrowing(type);
    }
  });
}

Reducing reducing(Reducer reducer, DataType type) {
  return withComputedType(type, [reducer]<class C>() {
    if constexpr (std::is_same_v<C, float>) {
      return vectorRoutines().reducing(reducer);
    } else {
      switch (reducer) {
        case Reducer::Add: return reducingBy<C, plus>;
        case Reducer::Multiply: return reducingBy<C, times>;
        case Reducer::Min: return reducingBy<C, smaller>;
        case Reducer::Max: return reducingBy<C, larger>;
        default: bug("a reducer");
      }
    }
  });
}

Routine copying(std::size_t valueBytes) {
  switch (valueBytes) {
    case 1: return {copy<1>, 1};
    case 2: return {copy<2>, 2};
    case 4: return vectorRoutines().copying;
    default: return {copy<8>, 8};
  }
}

Routine spreading(std::size_t valueBytes) {
  switch (valueBytes) {
    case 1: return {spread<1>};
    case 2: return {spread<2>};
    case 4: return {spread<4>};
    default: return {spread<8>};
  }
}

}  // namespace abele::cpu::maps
