// __nv_bfloat16 and __nv_bfloat162.
#pragma once

#include "cuda_fp16.h"

namespace lpx {

struct BfloatFormat : Format<8, 7> {
  static float widen(u16 bits) { return bit_cast<float>(u32{bits} << 16); }

  static u16 narrow(float x) {
    u32 bits = bit_cast<u32>(x);
    return x != x ? kNan : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
};

}  // namespace lpx

#define LPX_FORMAT lpx::BfloatFormat
#define LPX_SCALAR __nv_bfloat16
#define LPX_PAIR __nv_bfloat162
#define LPX_NAME(before, after) before##bfloat16##after
#include "float16_family.inc"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
