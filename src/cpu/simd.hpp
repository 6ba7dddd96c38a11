// The instruction sets that kernels are compiled for. Include this before any Highway header.

#pragma once

// SSSE3 alone and the extensions of AVX-512 would add to the build time and give nothing here.
// Kernels keep vectors in arrays, which SVE's have no size for; its CPUs run the NEON code.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

#include <hwy/base.h>
#include <hwy/targets.h>
