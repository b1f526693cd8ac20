// float16 and bfloat16 have the same interface under different names, so it is written once and
// included twice, with these macros set:
//
//   LPX_FORMAT               a Format with `widen` and `narrow`, to and from float
//   LPX_SCALAR, LPX_PAIR     the names of the two types
//   LPX_NAME(before, after)  pastes the format's name into a function's

#define LPX_PASTE_EXPANDED(left, right) left##right
#define LPX_PASTE(left, right) LPX_PASTE_EXPANDED(left, right)

#include "float16_types.inc"
#include "float16_conversions.inc"
#include "float16_arithmetic.inc"

#undef LPX_FORMAT
#undef LPX_SCALAR
#undef LPX_PAIR
#undef LPX_NAME
