// Arithmetic, comparisons and maths on a 16-bit float and on pairs. See float16_family.inc.
//
// float has more than twice their digits, so one operation in float and then a rounding gives
// the correctly rounded result. A fused multiply-add is two operations, and rounds to odd first.

#define LPX_UNARY(name, pair_name, result)   \
  inline LPX_SCALAR name(LPX_SCALAR value) { \
    float x = value;                         \
    return result;                           \
  }                                          \
  inline LPX_PAIR pair_name(LPX_PAIR v) { return {name(v.x), name(v.y)}; }

#define LPX_BINARY(name, pair_name, result)                   \
  inline LPX_SCALAR name(LPX_SCALAR left, LPX_SCALAR right) { \
    float a = left, b = right;                                \
    return result;                                            \
  }                                                           \
  inline LPX_PAIR pair_name(LPX_PAIR a, LPX_PAIR b) { return {name(a.x, b.x), name(a.y, b.y)}; }

#define LPX_TERNARY(name, pair_name, result)                                          \
  inline LPX_SCALAR name(LPX_SCALAR a, LPX_SCALAR b, LPX_SCALAR c) { return result; } \
  inline LPX_PAIR pair_name(LPX_PAIR a, LPX_PAIR b, LPX_PAIR c) {                     \
    return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)};                                \
  }

#define LPX_ARITHMETIC(name, op)                      \
  LPX_BINARY(__h##name, __h##name##2, a op b)         \
  LPX_BINARY(__h##name##_rn, __h##name##2_rn, a op b) \
  LPX_BINARY(__h##name##_sat, __h##name##2_sat, __saturatef(a op b))
LPX_ARITHMETIC(add, +)
LPX_ARITHMETIC(sub, -)
LPX_ARITHMETIC(mul, *)
LPX_BINARY(__hdiv, __h2div, a / b)
LPX_BINARY(__hmin, __hmin2, fminf(a, b))
LPX_BINARY(__hmax, __hmax2, fmaxf(a, b))
LPX_BINARY(__hmin_nan, __hmin2_nan, isnan(a) || isnan(b) ? a + b : fminf(a, b))
LPX_BINARY(__hmax_nan, __hmax2_nan, isnan(a) || isnan(b) ? a + b : fmaxf(a, b))
LPX_TERNARY(__hfma, __hfma2, lpx::sum_to_odd(double(float(a)) * float(b), float(c)))
LPX_TERNARY(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
LPX_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), LPX_SCALAR(0.0f)))
LPX_UNARY(__hneg, __hneg2, -x)
LPX_UNARY(__habs, __habs2, fabsf(x))
LPX_UNARY(hrcp, h2rcp, 1 / x)
LPX_UNARY(htanh_approx, h2tanh_approx, tanhf(x))

inline LPX_PAIR __hcmadd(LPX_PAIR a, LPX_PAIR b, LPX_PAIR c) {
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

#define LPX_MATHS(name) LPX_UNARY(h##name, h2##name, name##f(x))
LPX_MATHS(ceil) LPX_MATHS(floor) LPX_MATHS(trunc) LPX_MATHS(rint) LPX_MATHS(sqrt) LPX_MATHS(rsqrt)
LPX_MATHS(exp) LPX_MATHS(exp2) LPX_MATHS(exp10) LPX_MATHS(log) LPX_MATHS(log2) LPX_MATHS(log10)
LPX_MATHS(sin) LPX_MATHS(cos) LPX_MATHS(tanh)

// For pairs: 1.0 or 0.0 in each half, a mask in each half, and whether both hold.
#define LPX_COMPARISON(name, holds)                                           \
  inline bool __h##name(LPX_SCALAR left, LPX_SCALAR right) {                  \
    float a = left, b = right;                                                \
    return holds;                                                             \
  }                                                                           \
  inline LPX_PAIR __h##name##2(LPX_PAIR a, LPX_PAIR b) {                      \
    return {float(__h##name(a.x, b.x)), float(__h##name(a.y, b.y))};          \
  }                                                                           \
  inline unsigned __h##name##2_mask(LPX_PAIR a, LPX_PAIR b) {                 \
    return 0xFFFFu * __h##name(a.x, b.x) | 0xFFFF0000u * __h##name(a.y, b.y); \
  }                                                                           \
  inline bool __hb##name##2(LPX_PAIR a, LPX_PAIR b) { return __h##name##2_mask(a, b) == ~0u; }

// The one with the suffix u also holds when the operands are unordered.
#define LPX_COMPARISONS(name, holds) \
  LPX_COMPARISON(name, holds) LPX_COMPARISON(name##u, isnan(a) || isnan(b) || (holds))
LPX_COMPARISONS(eq, a == b)
LPX_COMPARISONS(ne, a < b || a > b)
LPX_COMPARISONS(lt, a < b)
LPX_COMPARISONS(le, a <= b)
LPX_COMPARISONS(gt, a > b)
LPX_COMPARISONS(ge, a >= b)

inline bool __hisnan(LPX_SCALAR x) { return __hneu(x, x); }
inline LPX_PAIR __hisnan2(LPX_PAIR v) { return __hneu2(v, v); }
inline int __hisinf(LPX_SCALAR x) { return isinf(float(x)) ? (float(x) < 0 ? -1 : 1) : 0; }

#define LPX_OPERATOR(Type, op, function)                             \
  inline Type operator op(Type a, Type b) { return function(a, b); } \
  inline Type& operator op##=(Type& a, Type b) { return a = function(a, b); }

#define LPX_OPERATORS(Type, pair, both, divide, one)                            \
  LPX_OPERATOR(Type, +, __hadd##pair)                                           \
  LPX_OPERATOR(Type, -, __hsub##pair)                                           \
  LPX_OPERATOR(Type, *, __hmul##pair)                                           \
  LPX_OPERATOR(Type, /, divide)                                                 \
  inline Type operator+(Type a) { return a; }                                   \
  inline Type operator-(Type a) { return __hneg##pair(a); }                     \
  inline Type& operator++(Type& a) { return a += one; }                         \
  inline Type& operator--(Type& a) { return a -= one; }                         \
  inline Type operator++(Type& a, int) { Type old = a; return ++a, old; }       \
  inline Type operator--(Type& a, int) { Type old = a; return --a, old; }       \
  inline bool operator==(Type a, Type b) { return __h##both##eq##pair(a, b); }  \
  inline bool operator!=(Type a, Type b) { return __h##both##neu##pair(a, b); } \
  inline bool operator<(Type a, Type b) { return __h##both##lt##pair(a, b); }   \
  inline bool operator<=(Type a, Type b) { return __h##both##le##pair(a, b); }  \
  inline bool operator>(Type a, Type b) { return __h##both##gt##pair(a, b); }   \
  inline bool operator>=(Type a, Type b) { return __h##both##ge##pair(a, b); }
LPX_OPERATORS(LPX_SCALAR, , , __hdiv, LPX_SCALAR(1.0f))
LPX_OPERATORS(LPX_PAIR, 2, b, __h2div, LPX_PAIR(1.0f, 1.0f))

LPX_ATOMIC(atomicAdd, LPX_SCALAR, old + value)
LPX_ATOMIC(atomicAdd, LPX_PAIR, old + value)
