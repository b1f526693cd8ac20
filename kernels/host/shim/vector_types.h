// char1 to double4, aligned as on a GPU: a misaligned one faults there, and so here.
#pragma once

#define LPX_VECTORS(name, Scalar)                                                              \
  struct name##1 { Scalar x; };                                                                \
  struct alignas(2 * sizeof(Scalar)) name##2 { Scalar x, y; };                                 \
  struct name##3 { Scalar x, y, z; };                                                          \
  struct alignas(sizeof(Scalar) < 4 ? 4 * sizeof(Scalar) : 16) name##4 { Scalar x, y, z, w; }; \
  constexpr name##1 make_##name##1(Scalar x) { return {x}; }                                   \
  constexpr name##2 make_##name##2(Scalar x, Scalar y) { return {x, y}; }                      \
  constexpr name##3 make_##name##3(Scalar x, Scalar y, Scalar z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(Scalar x, Scalar y, Scalar z, Scalar w) { return {x, y, z, w}; }

LPX_VECTORS(char, signed char)
LPX_VECTORS(uchar, unsigned char)
LPX_VECTORS(short, short)
LPX_VECTORS(ushort, unsigned short)
LPX_VECTORS(int, int)
LPX_VECTORS(uint, unsigned)
LPX_VECTORS(long, long)
LPX_VECTORS(ulong, unsigned long)
LPX_VECTORS(longlong, long long)
LPX_VECTORS(ulonglong, unsigned long long)
LPX_VECTORS(float, float)
LPX_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
