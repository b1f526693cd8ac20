// CUDA's maths library, on top of the host's.
#pragma once

#include "language.h"

// Each function comes as name(double), namef(float), name(float) and name(integer).
#define LPX_OVERLOADS_1(Result, name)              \
  inline auto name(float x) { return name##f(x); } \
  template <class Integer>                         \
  lpx::IfInteger<Integer, Result> name(Integer n) { return name(double(n)); }

#define LPX_OVERLOADS_2(name)                                   \
  inline float name(float x, float y) { return name##f(x, y); } \
  template <class Left, class Right>                            \
  lpx::IfNumbers<Left, Right, double> name(Left x, Right y) { return name(double(x), double(y)); }

#define LPX_LIBM_1(name)                    \
  extern "C" double name(double) noexcept;  \
  extern "C" float name##f(float) noexcept; \
  LPX_OVERLOADS_1(double, name)

#define LPX_LIBM_2(name)                           \
  extern "C" double name(double, double) noexcept; \
  extern "C" float name##f(float, float) noexcept; \
  LPX_OVERLOADS_2(name)

#define LPX_LIBM_TO_INTEGER(Integer, name)    \
  extern "C" Integer name(double) noexcept;   \
  extern "C" Integer name##f(float) noexcept; \
  LPX_OVERLOADS_1(Integer, name)

// For what only CUDA has: computed in double, and rounded.
#define LPX_DERIVED(name, formula)                          \
  inline double name(double x) { return formula; }          \
  inline float name##f(float x) { return name(double(x)); } \
  LPX_OVERLOADS_1(double, name)

LPX_LIBM_1(fabs) LPX_LIBM_1(ceil) LPX_LIBM_1(floor) LPX_LIBM_1(trunc) LPX_LIBM_1(round)
LPX_LIBM_1(rint) LPX_LIBM_1(nearbyint) LPX_LIBM_1(sqrt) LPX_LIBM_1(cbrt)
LPX_LIBM_1(exp) LPX_LIBM_1(exp2) LPX_LIBM_1(expm1)
LPX_LIBM_1(log) LPX_LIBM_1(log2) LPX_LIBM_1(log10) LPX_LIBM_1(log1p) LPX_LIBM_1(logb)
LPX_LIBM_1(sin) LPX_LIBM_1(cos) LPX_LIBM_1(tan) LPX_LIBM_1(asin) LPX_LIBM_1(acos) LPX_LIBM_1(atan)
LPX_LIBM_1(sinh) LPX_LIBM_1(cosh) LPX_LIBM_1(tanh)
LPX_LIBM_1(asinh) LPX_LIBM_1(acosh) LPX_LIBM_1(atanh)
LPX_LIBM_1(erf) LPX_LIBM_1(erfc) LPX_LIBM_1(lgamma) LPX_LIBM_1(tgamma)
LPX_LIBM_2(pow) LPX_LIBM_2(atan2) LPX_LIBM_2(hypot) LPX_LIBM_2(fmod) LPX_LIBM_2(remainder)
LPX_LIBM_2(copysign) LPX_LIBM_2(nextafter) LPX_LIBM_2(fdim)
LPX_LIBM_TO_INTEGER(long, lrint) LPX_LIBM_TO_INTEGER(long long, llrint)
LPX_LIBM_TO_INTEGER(long, lround) LPX_LIBM_TO_INTEGER(long long, llround)
LPX_LIBM_TO_INTEGER(int, ilogb)

LPX_DERIVED(rsqrt, 1 / sqrt(x))
LPX_DERIVED(rcbrt, 1 / cbrt(x))
LPX_DERIVED(exp10, pow(10.0, x))
LPX_DERIVED(normcdf, erfc(-x * 0.707106781186547524401) / 2)
// Reduced first, so that they are exact at multiples of a half.
LPX_DERIVED(sinpi, (1 - 2 * fabs(fmod(rint(x), 2))) * sin((x - rint(x)) * 3.14159265358979323846))
LPX_DERIVED(cospi, sinpi(0.5 - fabs(remainder(x, 2))))

namespace lpx {

// Newton's method on log(erfc), which is concave, from a start above the root.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 || y == 2 ? (1 - y) * __builtin_inf() : __builtin_nan("");
  if (y > 1) return -inverse_erfc(2 - y);
  double x = sqrt(-log(y));
  for (int step = 0; step < 8; ++step)
    x += log(erfc(x) / y) * erfc(x) * exp(x * x) * 0.886226925452758013649;
  return x;
}

// Near zero 1 - y loses y's digits, and a step on erf itself restores them.
inline double inverse_erf(double y) {
  double x = copysign(inverse_erfc(1 - fabs(y)), y);
  return fabs(y) < 0.5 ? x - (erf(x) - y) * exp(x * x) * 0.886226925452758013649 : x;
}

}  // namespace lpx

LPX_DERIVED(erfinv, lpx::inverse_erf(x))
LPX_DERIVED(erfcinv, lpx::inverse_erfc(x))
LPX_DERIVED(normcdfinv, -1.41421356237309504880 * lpx::inverse_erfc(2 * x))

extern "C" {
double fma(double, double, double) noexcept;
float fmaf(float, float, float) noexcept;
double ldexp(double, int) noexcept;
float ldexpf(float, int) noexcept;
double scalbn(double, int) noexcept;
float scalbnf(float, int) noexcept;
}
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
inline float scalbn(float x, int exponent) { return scalbnf(x, exponent); }
inline float pow(float x, int n) { return powf(x, n); }

// These store through a pointer, which the library would do unchecked.
#define LPX_TWO_RESULTS(Float, suffix)                                \
  inline Float frexp##suffix(Float x, int* exponent) {                \
    bool special = x == 0 || !__builtin_isfinite(x);                  \
    *exponent = special ? 0 : ilogb(x) + 1;                           \
    return ldexp(x, -*exponent);                                      \
  }                                                                   \
  inline Float modf##suffix(Float x, Float* whole) {                  \
    *whole = trunc(x);                                                \
    return copysign(__builtin_isinf(x) ? Float(0) : x - *whole, x);   \
  }                                                                   \
  inline void sincos##suffix(Float x, Float* sine, Float* cosine) {   \
    *sine = sin(x), *cosine = cos(x);                                 \
  }                                                                   \
  inline void sincospi##suffix(Float x, Float* sine, Float* cosine) { \
    *sine = sinpi(x), *cosine = cospi(x);                             \
  }
LPX_TWO_RESULTS(double, )
LPX_TWO_RESULTS(float, )
LPX_TWO_RESULTS(float, f)

// Unlike the host's, a GPU's minimum and maximum put -0 below +0.
#define LPX_MIN_MAX(Float, suffix)                                       \
  inline Float fmin##suffix(Float a, Float b) {                          \
    return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b;  \
  }                                                                      \
  inline Float fmax##suffix(Float a, Float b) {                          \
    return a > b || b != b || (a == b && !__builtin_signbit(a)) ? a : b; \
  }
LPX_MIN_MAX(double, )
LPX_MIN_MAX(float, f)
LPX_OVERLOADS_2(fmin)
LPX_OVERLOADS_2(fmax)

template <class Left, class Right, class Common = lpx::IfNumbers<Left, Right>>
Common min(Left a, Right b) {
  if constexpr (lpx::kIsInteger<Common>) return Common(b) < Common(a) ? b : a;
  else return fmin(Common(a), Common(b));
}

template <class Left, class Right, class Common = lpx::IfNumbers<Left, Right>>
Common max(Left a, Right b) {
  if constexpr (lpx::kIsInteger<Common>) return Common(a) < Common(b) ? b : a;
  else return fmax(Common(a), Common(b));
}

#define LPX_CLASSIFY(name)                                  \
  inline bool name(float x) { return __builtin_##name(x); } \
  inline bool name(double x) { return __builtin_##name(x); }
LPX_CLASSIFY(isnan)
LPX_CLASSIFY(isinf)
LPX_CLASSIFY(isfinite)
LPX_CLASSIFY(signbit)
inline int __isnanf(float x) { return isnan(x); }
inline int __isinff(float x) { return isinf(x); }
inline int __finitef(float x) { return isfinite(x); }

inline float nanf(const char*) { return __builtin_nanf(""); }
inline double nan(const char*) { return __builtin_nan(""); }

inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
inline int abs(int n) { return n < 0 ? -n : n; }
inline long abs(long n) { return n < 0 ? -n : n; }
inline long long abs(long long n) { return n < 0 ? -n : n; }
inline long labs(long n) { return abs(n); }
inline long long llabs(long long n) { return abs(n); }

inline float rhypotf(float x, float y) { return 1 / hypot(double(x), double(y)); }
inline float norm3df(float x, float y, float z) { return hypot(hypot(double(x), y), z); }
inline float rnorm3df(float x, float y, float z) { return 1 / hypot(hypot(double(x), y), z); }
