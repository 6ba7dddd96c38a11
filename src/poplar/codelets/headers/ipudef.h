// The IPU's built-in types.

#pragma once

#ifdef __aarch64__
typedef __fp16 half;
#else
typedef _Float16 half;
#endif

/// The count of a hardware loop.
typedef unsigned rptsize_t;

// Aligned only as their elements are, so that a pointer to any element can be cast to one.
#define ABELE_SHORT_VECTOR(Name, T, size) \
  typedef T Name __attribute__((vector_size(size * sizeof(T)), aligned(sizeof(T))));
#define ABELE_SHORT_VECTORS(Name, T) \
  ABELE_SHORT_VECTOR(Name##2, T, 2)  \
  ABELE_SHORT_VECTOR(Name##4, T, 4)  \
  ABELE_SHORT_VECTOR(Name##8, T, 8)

ABELE_SHORT_VECTORS(float, float)
ABELE_SHORT_VECTORS(half, half)
ABELE_SHORT_VECTORS(int, int)
ABELE_SHORT_VECTORS(uint, unsigned)
ABELE_SHORT_VECTORS(short, short)
ABELE_SHORT_VECTORS(ushort, unsigned short)
ABELE_SHORT_VECTORS(char, signed char)
ABELE_SHORT_VECTORS(uchar, unsigned char)

#undef ABELE_SHORT_VECTORS
#undef ABELE_SHORT_VECTOR
