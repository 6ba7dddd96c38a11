// The code of the links of a chain. Each link takes some vectors in registers, works on them, and
// ends by calling the next link with the results. The compiler makes that call a jump.

// Compiled once for each instruction set, which is what this guard allows.
#if defined(ABELE_CPU_MAP_LINKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ABELE_CPU_MAP_LINKS_INL
#undef ABELE_CPU_MAP_LINKS_INL
#else
#define ABELE_CPU_MAP_LINKS_INL
#endif

#include <type_traits>

#include "cpu/map/routines.hpp"
#include "cpu/map/vectors-inl.hpp"
#include "cpu/workspace.hpp"

HWY_BEFORE_NAMESPACE();
namespace abele::cpu::maps::HWY_NAMESPACE {

HWY_INLINE Floats loadFloats(const float* from) { return hn::LoadU(floatTag, from); }
HWY_INLINE void storeFloats(Floats x, float* to) { hn::StoreU(x, floatTag, to); }

/// Those that a chain has yet to take.
struct Points {
  std::int64_t next;
  std::int64_t end;
};

/// Links over one vector for each j.
template <std::int64_t... j>
struct Links {
  template <std::int64_t>
  using V = Floats;
  using Function = void (*)(const Link*, const Source*, Points, V<j>...);

  static constexpr std::int64_t size = std::int64_t{sizeof...(j)} * lanes;

  static HWY_INLINE void call(const Link* link, const Source* in, Points points, V<j>... x) {
    const auto function = sizeof...(j) == 8 ? link->code.wide : link->code.narrow;
    reinterpret_cast<Function>(function)(link, in, points, x...);
  }

  static HWY_INLINE void start(const Link* link, const Source* in, Points points) {
    call(link, in, points, (static_cast<void>(j), hn::Zero(floatTag))...);
  }

  /// Goes back to the first link, while there are points.
  static void end(const Link* link, const Source* in, Points points, V<j>... x) {
    points.next += size;
    if (points.next < points.end) call(link - link->values[0], in, points, x...);
  }

  template <class Bits, Floats (*decode)(const Bits*)>
  static void load(const Link* link, const Source* in, Points points, V<j>... /*x*/) {
    const Bits* const from = in[link->values[0]].at<Bits>(points.next);
    call(link + 1, in, points, decode(from + j * lanes)...);
  }

  template <class Bits, void (*encode)(Floats, Bits*)>
  static void store(const Link* link, const Source* in, Points points, V<j>... x) {
    Bits* const to = reinterpret_cast<Bits*>(in[link->values[0]].data) + points.next;
    (encode(x, to + j * lanes), ...);
    call(link + 1, in, points, x...);
  }

  static void prefetch(const Link* link, const Source* in, Points points, V<j>... x) {
    const float* const later = in[link->values[0]].at<float>(points.next) + lookahead;
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < size; i += cacheLine / sizeof(float)) {
      __builtin_prefetch(later + i, 0, 2);
    }
    call(link + 1, in, points, x...);
  }

  template <auto function>
  static void unary(const Link* link, const Source* in, Points points, V<j>... x) {
    call(link + 1, in, points, function(x)...);
  }

  template <auto function>
  static void binary(const Link* link, const Source* in, Points points, V<j>... x) {
    const auto* const y = in[link->values[0]].at<float>(points.next);
    call(link + 1, in, points, function(x, loadFloats(y + j * lanes))...);
  }

  template <auto function>
  static void ternary(const Link* link, const Source* in, Points points, V<j>... x) {
    const auto* const y = in[link->values[0]].at<float>(points.next);
    const auto* const z = in[link->values[1]].at<float>(points.next);
    call(link + 1, in, points,
         function(x, loadFloats(y + j * lanes), loadFloats(z + j * lanes))...);
  }
};

/// Both x86-64 and AArch64 pass eight vectors in registers.
using Wide = Links<0, 1, 2, 3, 4, 5, 6, 7>;
using Narrow = std::conditional_t<2 * lanes <= granule, Links<0, 1>, Links<0>>;
static_assert(stripe % Wide::size == 0);

HWY_INLINE LinkCode linkCode(Wide::Function wide, Narrow::Function narrow) {
  return {reinterpret_cast<void (*)()>(wide), reinterpret_cast<void (*)()>(narrow)};
}

template <class Bits, Floats (*decode)(const Bits*)>
LinkCode loadLink() {
  return linkCode(Wide::load<Bits, decode>, Narrow::load<Bits, decode>);
}

template <class Bits, void (*encode)(Floats, Bits*)>
LinkCode storeLink() {
  return linkCode(Wide::store<Bits, encode>, Narrow::store<Bits, encode>);
}

template <Floats (*function)(Floats)>
Routine unary(int cycles = 1) {
  return {.cycles = cycles, .links = {linkCode(Wide::unary<function>, Narrow::unary<function>)}};
}

template <Floats (*function)(Floats, Floats)>
HWY_INLINE Floats swapped(Floats second, Floats first) {
  return function(first, second);
}

template <Floats (*function)(Floats, Floats)>
Routine binary(int cycles = 1) {
  return {.cycles = cycles,
          .links = {linkCode(Wide::binary<function>, Narrow::binary<function>),
                    linkCode(Wide::binary<swapped<function>>, Narrow::binary<swapped<function>>)}};
}

template <Floats (*function)(Floats, Floats)>
Routine commutative() {
  const LinkCode code = linkCode(Wide::binary<function>, Narrow::binary<function>);
  return {.cycles = 1, .links = {code, code}};
}

template <Floats (*function)(Floats, Floats, Floats)>
LinkCode ternaryLink() {
  return linkCode(Wide::ternary<function>, Narrow::ternary<function>);
}

inline void runChain(const Link* chain, const Source* in, std::int64_t count) {
  const std::int64_t whole = count - count % Wide::size;
  if (whole > 0) Wide::start(chain, in, {0, whole});
  if (whole < count) Narrow::start(chain, in, {whole, count});
}

}  // namespace abele::cpu::maps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
