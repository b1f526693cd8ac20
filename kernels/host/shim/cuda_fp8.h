// The 8-bit floats, alone and in twos and fours. They only convert; there is no arithmetic.
#pragma once

#include "cuda_bf16.h"

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

#define LPX_FP8_OPTIONS __nv_saturation_t saturation, __nv_fp8_interpretation_t format

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, LPX_FP8_OPTIONS) {
  auto encode = format == __NV_E4M3 ? lpx::Format<4, 3, false>::encode : lpx::Format<5, 2>::encode;
  return encode(x, lpx::Rounding::rn, saturation == __NV_SATFINITE);
}

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x, __nv_fp8_interpretation_t format) {
  auto decode = format == __NV_E4M3 ? lpx::Format<4, 3, false>::decode : lpx::Format<5, 2>::decode;
  return __half(decode(x));
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t v,
                                              __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(v, format).x, __nv_cvt_fp8_to_halfraw(v >> 8, format).x};
}

#define LPX_TO_FP8(name, Scalar, Value)                                           \
  inline __nv_fp8_storage_t __nv_cvt_##name##_to_fp8(Scalar x, LPX_FP8_OPTIONS) { \
    return __nv_cvt_double_to_fp8(float(Value(x)), saturation, format);           \
  }
LPX_TO_FP8(float, float, float)
LPX_TO_FP8(halfraw, __half_raw, __half)
LPX_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat16)

#define LPX_TO_FP8X2(name, Pair)                                                     \
  inline __nv_fp8x2_storage_t __nv_cvt_##name##2_to_fp8x2(Pair v, LPX_FP8_OPTIONS) { \
    return __nv_cvt_##name##_to_fp8({v.x}, saturation, format) |                     \
           __nv_cvt_##name##_to_fp8({v.y}, saturation, format) << 8;                 \
  }
LPX_TO_FP8X2(double, double2)
LPX_TO_FP8X2(float, float2)
LPX_TO_FP8X2(halfraw, __half2_raw)
LPX_TO_FP8X2(bfloat16raw, __nv_bfloat162_raw)

namespace lpx {

// The constructors saturate, as NVIDIA's do.
template <__nv_fp8_interpretation_t format>
struct Fp8 {
  __nv_fp8_storage_t __x;

  Fp8() = default;
  explicit Fp8(double x) : __x(__nv_cvt_double_to_fp8(x, __NV_SATFINITE, format)) {}
  explicit Fp8(float x) : Fp8(double(x)) {}
  explicit Fp8(__half x) : Fp8(float(x)) {}
  explicit Fp8(__nv_bfloat16 x) : Fp8(float(x)) {}
  template <class Integer, IfInteger<Integer> = 0>
  explicit Fp8(Integer n) : Fp8(double(n)) {}

  template <class Number, class = IfNumbers<Number, Number>>
  explicit operator Number() const {
    return static_cast<Number>(__half(__nv_cvt_fp8_to_halfraw(__x, format)));
  }
};

template <__nv_fp8_interpretation_t format>
struct Fp8x2 {
  __nv_fp8x2_storage_t __x;

  Fp8x2() = default;
  template <class Pair, class = decltype(Pair::y)>
  explicit Fp8x2(Pair v) : __x(Fp8<format>(v.x).__x | Fp8<format>(v.y).__x << 8) {}

  explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, format); }
  explicit operator float2() const { return __half22float2(operator __half2()); }
};

template <__nv_fp8_interpretation_t format>
struct Fp8x4 {
  __nv_fp8x4_storage_t __x;

  Fp8x4() = default;
  template <class Pair, class = decltype(Pair::y)>
  explicit Fp8x4(Pair low, Pair high)
      : __x(Fp8x2<format>(low).__x | Fp8x2<format>(high).__x << 16) {}
  explicit Fp8x4(float4 v) : Fp8x4(float2{v.x, v.y}, float2{v.z, v.w}) {}
  explicit Fp8x4(double4 v) : Fp8x4(double2{v.x, v.y}, double2{v.z, v.w}) {}

  explicit operator float4() const {
    __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, format);
    __half2 high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, format);
    return {low.x, low.y, high.x, high.y};
  }
};

}  // namespace lpx

struct __nv_fp8_e4m3 : lpx::Fp8<__NV_E4M3> { using Fp8::Fp8; };
struct __nv_fp8_e5m2 : lpx::Fp8<__NV_E5M2> { using Fp8::Fp8; };
struct __nv_fp8x2_e4m3 : lpx::Fp8x2<__NV_E4M3> { using Fp8x2::Fp8x2; };
struct __nv_fp8x2_e5m2 : lpx::Fp8x2<__NV_E5M2> { using Fp8x2::Fp8x2; };
struct __nv_fp8x4_e4m3 : lpx::Fp8x4<__NV_E4M3> { using Fp8x4::Fp8x4; };
struct __nv_fp8x4_e5m2 : lpx::Fp8x4<__NV_E5M2> { using Fp8x4::Fp8x4; };
