// The one file above the back ends that names one.

#include "poplar/backend.hpp"

#include "cpu/backend.hpp"
#include "cpu/copy.hpp"
#include "poplar/internals.hpp"

namespace abele {

const runtime::Backend& currentBackend() { return cpu::backend(); }

Array permuted(const Array& array, const Axes& order) { return cpu::permuted(array, order); }

}  // namespace abele
