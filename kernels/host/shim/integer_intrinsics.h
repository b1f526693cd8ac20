// Bit counting, wide products and byte operations.
#pragma once

#include "language.h"

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }

inline unsigned long long __brevll(unsigned long long bits) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (bits >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned bits) { return __brevll(bits) >> 32; }

inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFF) * (b & 0xFFFFFF); }
inline int __mulhi(int a, int b) { return static_cast<long long>(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return lpx::u64{a} * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128{a} * b >> 64; }
inline lpx::u64 __umul64hi(lpx::u64 a, lpx::u64 b) { return __uint128_t{a} * b >> 64; }

// The integer average, whose name cuda_fp16.h reuses for addition.
inline int __hadd(int a, int b) { return (static_cast<long long>(a) + b) >> 1; }

inline unsigned __sad(int a, int b, unsigned total) { return total + (a < b ? b - a : a - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned total) {
  return total + (a < b ? b - a : a - b);
}
inline unsigned umin(unsigned a, unsigned b) { return b < a ? b : a; }
inline unsigned umax(unsigned a, unsigned b) { return a < b ? b : a; }

inline long long llmin(long long a, long long b) { return b < a ? b : a; }
inline long long llmax(long long a, long long b) { return a < b ? b : a; }

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (lpx::u64{high} << 32 | low) << (shift & 31) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (lpx::u64{high} << 32 | low) >> (shift & 31);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  lpx::u64 bytes = lpx::u64{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

inline int __dp4a(int a, int b, int total) {
  for (int shift = 0; shift < 32; shift += 8) total += (a << shift >> 24) * (b << shift >> 24);
  return total;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned total) {
  for (int shift = 0; shift < 32; shift += 8) total += (a << shift >> 24) * (b << shift >> 24);
  return total;
}
