// A 16-bit float and a pair of them. See float16_family.inc.

#define LPX_RAW LPX_PASTE(LPX_SCALAR, _raw)
#define LPX_RAW_PAIR LPX_PASTE(LPX_PAIR, _raw)

struct LPX_RAW {
  unsigned short x;
};

struct alignas(4) LPX_RAW_PAIR {
  unsigned short x, y;
};

struct LPX_SCALAR {
  unsigned short __x;

  LPX_SCALAR() = default;
  constexpr LPX_SCALAR(LPX_RAW raw) : __x(raw.x) {}
  LPX_SCALAR(float x) : __x(LPX_FORMAT::narrow(x)) {}
  LPX_SCALAR(double x) : __x(LPX_FORMAT::encode(x)) {}
  template <class Integer, lpx::IfInteger<Integer> = 0>
  LPX_SCALAR(Integer n) : LPX_SCALAR(lpx::integer_to_odd(n)) {}
  template <class Other, class = decltype(Other::__x)>  // the other 16-bit type, or an fp8
  explicit LPX_SCALAR(Other x) : LPX_SCALAR(float(x)) {}

  constexpr operator LPX_RAW() const { return {__x}; }
  operator float() const { return LPX_FORMAT::widen(__x); }
  explicit operator bool() const { return __x & 0x7FFF; }
  template <class Integer, lpx::IfInteger<Integer> = 0>
  explicit operator Integer() const {
    return lpx::round_to_integer<Integer>(LPX_FORMAT::widen(__x), lpx::Rounding::rz);
  }
};

struct alignas(4) LPX_PAIR {
  LPX_SCALAR x, y;

  LPX_PAIR() = default;
  constexpr LPX_PAIR(LPX_SCALAR x, LPX_SCALAR y) : x(x), y(y) {}
  constexpr LPX_PAIR(LPX_RAW_PAIR raw) : x(LPX_RAW{raw.x}), y(LPX_RAW{raw.y}) {}
  constexpr operator LPX_RAW_PAIR() const { return {x.__x, y.__x}; }
};
