// The transforms of F(4x4, 3x3), from Lavin and Gray, "Fast Algorithms for Convolutional Neural
// Networks". With * for the element-wise product, a 4x4 tile of outputs is
//
//     y = At [(G w Gt) * (Bt x B)] A,   and so   dw = Gt [(A dy At) * (Bt x B)] G.

#pragma once

#include <cstdint>

#include "cpu/matmul/multiplier.hpp"

namespace abele::cpu {

struct WinogradTransforms {
  /// Maps one small square of pixels to another. A pixel is `channels` adjacent floats, which fill
  /// at least one vector. Only the first `rows` by `columns` pixels of `to` are written.
  /// A transform back, from 6, returns false if it has met an infinity or a NaN.
  using Transform = bool (*)(Matrix<const float> from, Matrix<float> to, std::int64_t channels,
                             std::int64_t rows, std::int64_t columns);

  /// For the best instruction set that this CPU has.
  static WinogradTransforms best();

  Transform input;           ///< Bt: 6 to 6.
  Transform weights;         ///< G: 3 to 6.
  Transform output;          ///< At: 6 to 4.
  Transform outputGradient;  ///< A: 4 to 6.
  Transform weightGradient;  ///< Gt: 6 to 3.
};

}  // namespace abele::cpu
