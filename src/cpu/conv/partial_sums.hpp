#pragma once

#include <cstdint>

#include "cpu/routine.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {

/// Adds `count` buffers of `size` elements to the output, in order.
template <class T>
void addPartialSums(const Arguments<T>& arguments, const Scratch& partials, int count,
                    std::int64_t size, int threads) {
  const auto share = [&](std::int64_t begin, std::int64_t end, int) {
    T* const total = arguments.output;
    for (int index = 0; index < count; ++index) {
      const T* const partial = arguments.buffer(partials, index);
#pragma omp simd
      for (std::int64_t i = begin; i < end; ++i) total[i] += partial[i];
    }
  };
  parallelFor(size, threadsFor(count * size / 2, threads), share);
}

}  // namespace abele::cpu
