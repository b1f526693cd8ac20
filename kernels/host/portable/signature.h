// Encodes a kernel's parameter types as numbers, which lpexplore/runtime/signature.py reads.
// The host compiler and NVRTC both evaluate it, so both back ends refuse the same arguments.
#pragma once

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

namespace lpx {

enum class Kind { kOpaque = 1, kBool, kSigned, kUnsigned, kFloat, kBfloat16, kE4m3, kE5m2 };

constexpr unsigned kPointerFlag = 1 << 4, kSizeShift = 5;

template <Kind kind, unsigned size>
struct Code {
  static constexpr unsigned value = unsigned(kind) | size << kSizeShift;
};

// What a value of this type, or an array of them, holds.
template <class Type, bool is_enum = __is_enum(Type)>
struct Element : Code<Kind::kOpaque, 0> {};
template <class Type>
struct Element<Type, true> : Code<Kind::kSigned, sizeof(Type)> {};

#define LPX_ELEMENT(Type, kind, size) \
  template <>                         \
  struct Element<Type> : Code<Kind::kind, size> {};
#define LPX_INTEGERS(Type)                        \
  LPX_ELEMENT(signed Type, kSigned, sizeof(Type)) \
  LPX_ELEMENT(unsigned Type, kUnsigned, sizeof(Type))

LPX_ELEMENT(bool, kBool, 1)
LPX_ELEMENT(char, kSigned, 1)
LPX_INTEGERS(char)
LPX_INTEGERS(short)
LPX_INTEGERS(int)
LPX_INTEGERS(long)
LPX_INTEGERS(long long)
LPX_ELEMENT(float, kFloat, 4)
LPX_ELEMENT(double, kFloat, 8)
LPX_ELEMENT(__half, kFloat, 2)
LPX_ELEMENT(__nv_bfloat16, kBfloat16, 2)
LPX_ELEMENT(__nv_fp8_e4m3, kE4m3, 1)
LPX_ELEMENT(__nv_fp8_e5m2, kE5m2, 1)
#undef LPX_INTEGERS
#undef LPX_ELEMENT

// A pointer to a vector of floats takes an array of its components. Integer vectors stay
// opaque, since they are the usual way to move 16 bytes of anything.
template <class Type> struct Pointee : Element<Type> {};
template <class Type> struct Pointee<const Type> : Pointee<Type> {};
template <class Type> struct Pointee<volatile Type> : Pointee<Type> {};
template <class Type> struct Pointee<const volatile Type> : Pointee<Type> {};
template <> struct Pointee<__half2> : Element<__half> {};
template <> struct Pointee<__nv_bfloat162> : Element<__nv_bfloat16> {};
template <> struct Pointee<float2> : Element<float> {};
template <> struct Pointee<float3> : Element<float> {};
template <> struct Pointee<float4> : Element<float> {};
template <> struct Pointee<double2> : Element<double> {};

template <class Type>
struct Parameter {
  static constexpr unsigned code = Element<Type>::value | sizeof(Type) << kSizeShift;
};
template <class Type>
struct Parameter<Type*> {
  static constexpr unsigned code = Pointee<Type>::value | kPointerFlag;
};

#ifdef __CUDACC_RTC__
// NVRTC reports the mangled name of `describe<decltype(codes_of(kernel))>`, codes and all.
template <unsigned... codes> struct Codes {};
template <class... Types> __device__ Codes<Parameter<Types>::code...> codes_of(void (*)(Types...));
template <class> __global__ void describe() {}
#endif

}  // namespace lpx
