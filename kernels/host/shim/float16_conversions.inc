// Conversions to and from a 16-bit float, and moves within pairs. See float16_family.inc.

inline LPX_SCALAR LPX_NAME(__ushort_as_, )(unsigned short bits) { return LPX_RAW{bits}; }
inline LPX_SCALAR LPX_NAME(__short_as_, )(short bits) { return LPX_RAW{lpx::u16(bits)}; }
inline unsigned short LPX_NAME(__, _as_ushort)(LPX_SCALAR x) { return x.__x; }
inline short LPX_NAME(__, _as_short)(LPX_SCALAR x) { return x.__x; }

inline float LPX_NAME(__, 2float)(LPX_SCALAR x) { return x; }
inline LPX_SCALAR LPX_NAME(__float2, )(float x) { return x; }
inline LPX_SCALAR LPX_NAME(__double2, )(double x) { return x; }

#define LPX_FROM_FLOAT(mode, Mode)                               \
  inline LPX_SCALAR LPX_NAME(__float2, _##mode)(float x) {       \
    if (Mode::mode == Mode::rn) return x;                        \
    return LPX_RAW{lpx::u16(LPX_FORMAT::encode(x, Mode::mode))}; \
  }
LPX_EACH_ROUNDING(LPX_FROM_FLOAT, lpx::Rounding)

#define LPX_WITH_INTEGER(mode, name, Integer)                                                  \
  inline LPX_SCALAR LPX_NAME(__##name##2, _##mode)(Integer n) {                                \
    return LPX_RAW{lpx::u16(LPX_FORMAT::encode(lpx::integer_to_odd(n), lpx::Rounding::mode))}; \
  }                                                                                            \
  inline Integer LPX_NAME(__, 2##name##_##mode)(LPX_SCALAR x) {                                \
    return lpx::round_to_integer<Integer>(float(x), lpx::Rounding::mode);                      \
  }
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, short, short)
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, ushort, unsigned short)
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, int, int)
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, uint, unsigned)
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, ll, long long)
LPX_EACH_ROUNDING(LPX_WITH_INTEGER, ull, unsigned long long)
inline signed char LPX_NAME(__, 2char_rz)(LPX_SCALAR x) { return static_cast<signed char>(x); }
inline unsigned char LPX_NAME(__, 2uchar_rz)(LPX_SCALAR x) { return static_cast<lpx::u8>(x); }

inline LPX_PAIR LPX_NAME(make_, 2)(LPX_SCALAR low, LPX_SCALAR high) { return {low, high}; }
inline LPX_PAIR LPX_NAME(__halves2, 2)(LPX_SCALAR low, LPX_SCALAR high) { return {low, high}; }
inline LPX_PAIR LPX_PASTE(LPX_NAME(__, 2), LPX_NAME(, 2))(LPX_SCALAR x) { return {x, x}; }
inline LPX_PAIR LPX_NAME(__float2, 2_rn)(float x) { return {x, x}; }
inline LPX_PAIR LPX_NAME(__floats2, 2_rn)(float low, float high) { return {low, high}; }
inline LPX_PAIR LPX_NAME(__float22, 2_rn)(float2 v) { return {v.x, v.y}; }
inline float2 LPX_NAME(__, 22float2)(LPX_PAIR v) { return {v.x, v.y}; }

inline float __low2float(LPX_PAIR v) { return v.x; }
inline float __high2float(LPX_PAIR v) { return v.y; }
inline LPX_SCALAR LPX_NAME(__low2, )(LPX_PAIR v) { return v.x; }
inline LPX_SCALAR LPX_NAME(__high2, )(LPX_PAIR v) { return v.y; }
inline LPX_PAIR LPX_NAME(__low2, 2)(LPX_PAIR v) { return {v.x, v.x}; }
inline LPX_PAIR LPX_NAME(__high2, 2)(LPX_PAIR v) { return {v.y, v.y}; }
inline LPX_PAIR LPX_NAME(__lows2, 2)(LPX_PAIR a, LPX_PAIR b) { return {a.x, b.x}; }
inline LPX_PAIR LPX_NAME(__highs2, 2)(LPX_PAIR a, LPX_PAIR b) { return {a.y, b.y}; }
inline LPX_PAIR __lowhigh2highlow(LPX_PAIR v) { return {v.y, v.x}; }
