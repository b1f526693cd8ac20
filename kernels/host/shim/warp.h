// Shuffles, votes, matches and reductions across a warp.
#pragma once

#include "language.h"

namespace lpx {

template <class Type>
u64 to_word(Type value) {
  static_assert(sizeof(Type) <= sizeof(u64), "a lane exchanges at most 8 bytes");
  struct { Type value; u8 padding[sizeof(u64)]; } padded = {value, {}};
  return *reinterpret_cast<const u64*>(&padded);
}

template <class Type>
Type shuffle(u32 mask, Type value, u32 source) {
  u64 word = lpx_meet_warp(WarpOp::kShuffle, mask, to_word(value), source);
  return *reinterpret_cast<const Type*>(&word);
}

// `width` divides a warp into segments. A lane whose source lies past its segment's end, or for
// `up` before its start, keeps its own value.
struct Segment {
  explicit Segment(int width) : lane(lpx_lane()), first(lane & -width), last(first + width - 1) {}
  int lane, first, last;
};

template <class Type, class Combine>
Type reduce(u32 mask, Type value, Combine combine) {
  u32 members = lpx_meet_warp(WarpOp::kBallot, mask, true, 0);
  Type total = shuffle(mask, value, __builtin_ctz(members));
  while (members &= members - 1)
    total = combine(total, shuffle(mask, value, __builtin_ctz(members)));
  return total;
}

}  // namespace lpx

template <class Type>
Type __shfl_sync(unsigned mask, Type value, int source, int width = lpx::kWarpSize) {
  return lpx::shuffle(mask, value, lpx::Segment(width).first + (source & (width - 1)));
}

template <class Type>
Type __shfl_up_sync(unsigned mask, Type value, unsigned delta, int width = lpx::kWarpSize) {
  lpx::Segment segment(width);
  int source = segment.lane - int(delta % lpx::kWarpSize);
  return lpx::shuffle(mask, value, source >= segment.first ? source : segment.lane);
}

template <class Type>
Type __shfl_down_sync(unsigned mask, Type value, unsigned delta, int width = lpx::kWarpSize) {
  lpx::Segment segment(width);
  int source = segment.lane + int(delta % lpx::kWarpSize);
  return lpx::shuffle(mask, value, source <= segment.last ? source : segment.lane);
}

template <class Type>
Type __shfl_xor_sync(unsigned mask, Type value, int flipped, int width = lpx::kWarpSize) {
  lpx::Segment segment(width);
  int source = segment.lane ^ int(flipped % lpx::kWarpSize);
  return lpx::shuffle(mask, value, source <= segment.last ? source : segment.lane);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return lpx::lpx_meet_warp(lpx::WarpOp::kBallot, mask, predicate != 0, 0);
}

inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }
inline int __uni_sync(unsigned mask, int predicate) {
  return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

inline void __syncwarp(unsigned mask = ~0u) { __ballot_sync(mask, false); }

#define __activemask() \
  unsigned(::lpx::lpx_meet_warp(::lpx::WarpOp::kActiveMask, 0, 0, __COUNTER__))

template <class Type>
unsigned __match_any_sync(unsigned mask, Type value) {
  return lpx::lpx_meet_warp(lpx::WarpOp::kMatch, mask, lpx::to_word(value), 0);
}

template <class Type>
unsigned __match_all_sync(unsigned mask, Type value, int* all_equal) {
  unsigned members = __ballot_sync(mask, true);
  *all_equal = __match_any_sync(mask, value) == members;
  return *all_equal ? mask : 0;
}

#define LPX_REDUCE(name, combined)                                                        \
  template <class Integer>                                                                \
  lpx::IfInteger<Integer, Integer> __reduce_##name##_sync(unsigned mask, Integer value) { \
    return lpx::reduce(mask, value, [](Integer a, Integer b) { return combined; });       \
  }
LPX_REDUCE(add, a + b)
LPX_REDUCE(min, b < a ? b : a)
LPX_REDUCE(max, a < b ? b : a)
LPX_REDUCE(and, a & b)
LPX_REDUCE(or, a | b)
LPX_REDUCE(xor, a ^ b)
