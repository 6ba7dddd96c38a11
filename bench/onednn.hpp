// The same work on oneDNN, for comparison. Its constructors differ between versions 2 and 3.

#pragma once

#include <oneapi/dnnl/dnnl.hpp>

namespace abele::bench {

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

/// `hint` is the forward descriptor that a backward one needs, and empty otherwise.
template <class Primitive, class... Hint>
auto describe(const Hint&... hint) {
  return [=](const auto&... settings) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), settings..., hint...);
#else
    return typename Primitive::primitive_desc({settings...}, engine(), hint...);
#endif
  };
}

}  // namespace abele::bench
