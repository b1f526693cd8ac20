// Atomics. One thread runs at a time, so each is a checked read, an update and a write.
#pragma once

#include "language.h"

namespace lpx {

// Stores `update(old value, whether the address is in shared memory)` and returns the old value.
template <class Type, class Update>
LPX_UNCHECKED Type atomically(Type* address, Update update) {
  bool is_shared = lpx_check_atomic(address, sizeof(Type));
  Type old = *address;
  *address = update(old, is_shared);
  return old;
}

inline float flush_subnormal(float x) { return __builtin_fabsf(x) < 0x1p-126f ? x * 0 : x; }

// How a GPU adds floats atomically in global memory, though not in shared memory.
inline float add_flushing(float a, float b) {
  return flush_subnormal(flush_subnormal(a) + flush_subnormal(b));
}

}  // namespace lpx

// Defines the atomic in its three scopes, which are all one here.
#define LPX_ATOMIC(name, Type, updated)                                                 \
  inline Type name(Type* address, Type value) {                                         \
    return lpx::atomically(address, [=](Type old, bool is_shared) { return updated; }); \
  }                                                                                     \
  inline Type name##_block(Type* address, Type value) { return name(address, value); }  \
  inline Type name##_system(Type* address, Type value) { return name(address, value); }

#define LPX_COMPARE_AND_SWAP(name, Type)                                       \
  inline Type name(Type* address, Type expected, Type value) {                 \
    auto swap = [=](Type old, bool) { return old == expected ? value : old; }; \
    return lpx::atomically(address, swap);                                     \
  }

#define LPX_INTEGER_ATOMICS(Type)                        \
  LPX_ATOMIC(atomicAdd, Type, old + value)               \
  LPX_ATOMIC(atomicSub, Type, old - value)               \
  LPX_ATOMIC(atomicExch, Type, value)                    \
  LPX_ATOMIC(atomicMin, Type, value < old ? value : old) \
  LPX_ATOMIC(atomicMax, Type, old < value ? value : old) \
  LPX_ATOMIC(atomicAnd, Type, old & value)               \
  LPX_ATOMIC(atomicOr, Type, old | value)                \
  LPX_ATOMIC(atomicXor, Type, old ^ value)               \
  LPX_COMPARE_AND_SWAP(atomicCAS, Type)                  \
  LPX_COMPARE_AND_SWAP(atomicCAS_block, Type)            \
  LPX_COMPARE_AND_SWAP(atomicCAS_system, Type)

LPX_INTEGER_ATOMICS(int)
LPX_INTEGER_ATOMICS(unsigned)
LPX_INTEGER_ATOMICS(long long)
LPX_INTEGER_ATOMICS(lpx::u64)
LPX_COMPARE_AND_SWAP(atomicCAS, unsigned short)
LPX_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
LPX_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

LPX_ATOMIC(atomicExch, float, value)
LPX_ATOMIC(atomicAdd, double, old + value)
LPX_ATOMIC(atomicAdd, float, is_shared ? old + value : lpx::add_flushing(old, value))
