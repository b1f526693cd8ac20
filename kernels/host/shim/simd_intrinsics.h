// Four bytes or two shorts in one word, as quantised kernels use them.
#pragma once

namespace lpx {

template <class Lane, class Function>
unsigned each_lane(unsigned a, unsigned b, Function function) {
  constexpr unsigned kBits = 8 * sizeof(Lane), kMask = (1 << kBits) - 1;
  unsigned word = 0;
  for (unsigned shift = 0; shift < 32; shift += kBits)
    word |= (function(Lane(a >> shift), Lane(b >> shift)) & kMask) << shift;
  return word;
}

template <class Lane>
int saturated_lane(int value) {
  constexpr int kCount = 1 << 8 * sizeof(Lane);
  constexpr int kLow = Lane(-1) < 0 ? -kCount / 2 : 0, kHigh = kLow + kCount - 1;
  return value < kLow ? kLow : value > kHigh ? kHigh : value;
}

}  // namespace lpx

#define LPX_SIMD(name, Lane, result)                                               \
  inline unsigned name(unsigned left, unsigned right) {                            \
    return lpx::each_lane<Lane>(left, right, [](int a, int b) { return result; }); \
  }

#define LPX_SIMD_ORDERED(sign, count, Lane)                                \
  LPX_SIMD(__vadd##sign##s##count, Lane, lpx::saturated_lane<Lane>(a + b)) \
  LPX_SIMD(__vsub##sign##s##count, Lane, lpx::saturated_lane<Lane>(a - b)) \
  LPX_SIMD(__vabsdiff##sign##count, Lane, a < b ? b - a : a - b)           \
  LPX_SIMD(__vmax##sign##count, Lane, a < b ? b : a)                       \
  LPX_SIMD(__vmin##sign##count, Lane, a < b ? a : b)                       \
  LPX_SIMD(__vcmpge##sign##count, Lane, -(a >= b))                         \
  LPX_SIMD(__vcmpgt##sign##count, Lane, -(a > b))                          \
  LPX_SIMD(__vcmple##sign##count, Lane, -(a <= b))                         \
  LPX_SIMD(__vcmplt##sign##count, Lane, -(a < b))

#define LPX_SIMD_FAMILY(count, Width)                \
  LPX_SIMD(__vadd##count, signed Width, a + b)       \
  LPX_SIMD(__vsub##count, signed Width, a - b)       \
  LPX_SIMD(__vcmpeq##count, signed Width, -(a == b)) \
  LPX_SIMD(__vcmpne##count, signed Width, -(a != b)) \
  LPX_SIMD_ORDERED(s, count, signed Width)           \
  LPX_SIMD_ORDERED(u, count, unsigned Width)

LPX_SIMD_FAMILY(4, char)
LPX_SIMD_FAMILY(2, short)
