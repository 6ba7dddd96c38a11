// The ways to compute a convolution. Each takes its operands in the order of Conv::Pass.

#pragma once

#include <memory>

#include "cpu/conv/geometry.hpp"
#include "cpu/routine.hpp"

namespace abele::cpu {

/// The direct method: one matrix product, whose left operand is the patches of the images.
template <class T>
std::unique_ptr<Routine<T>> planDirectForward(const ConvGeometry& geometry, int threads);
template <class T>
std::unique_ptr<Routine<T>> planDirectInputGradient(const ConvGeometry& geometry, int threads);
template <class T>
std::unique_ptr<Routine<T>> planDirectWeightGradient(const ConvGeometry& geometry, int threads);

/// Winograd's F(4x4, 3x3) takes a quarter of the multiplications, for about twice the rounding
/// error. It applies to plain 3x3 convolutions, and pays if channels and images are not too few.
/// An infinity or a NaN would spoil whole tiles, so the direct method redoes what is not finite.
bool winogradPays(const ConvGeometry& geometry);
std::unique_ptr<Routine<float>> planWinograd(program::Conv::Pass pass, const ConvGeometry& geometry,
                                             int threads);

}  // namespace abele::cpu
