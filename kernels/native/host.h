// What the host's loops share.
#pragma once

#include "format.h"

// Loops work on this many elements at a time, so that their scratch stays in the L1 cache.
constexpr int BLOCK = 512;

inline int block_length(i64 start, i64 count) {
  return count - start < BLOCK ? count - start : BLOCK;
}

// Turns subnormals back on for a scope. torch.set_flush_denormal, or merely loading a library
// built with -ffast-math, turns them off for the whole thread.
class KeepSubnormals {
 public:
  KeepSubnormals() : saved_(control()) { set_control(saved_ & ~FLUSH); }
  ~KeepSubnormals() { set_control(saved_); }

 private:
#if defined(__x86_64__)
  using Control = u32;
  static constexpr Control FLUSH = 1 << 15 | 1 << 6;  // results, and operands
  static Control control() { return __builtin_ia32_stmxcsr(); }
  static void set_control(Control value) { asm volatile("ldmxcsr %0" ::"m"(value) : "memory"); }
#elif defined(__aarch64__)
  using Control = u64;
  static constexpr Control FLUSH = 1 << 24;
  static Control control() {
    Control value;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void set_control(Control value) { asm volatile("msr fpcr, %0" ::"r"(value) : "memory"); }
#else
#error "lpexplore supports x86-64 and arm64"
#endif
  Control saved_;
};

// Loops take the format by value: the compiler then knows that their stores leave it alone.
template <class Bits>
void decode_run(const void* data, const Format format, i64 start, i64 length, double* values) {
  const Bits* stored = static_cast<const Bits*>(data) + start;
  for (i64 i = 0; i < length; ++i) values[i] = decode(stored[i], format);
}

// Elements [start, start + length) as float64: where they lie, or else decoded into `scratch`.
inline const double* widened(const void* data, const Format& format, i64 start, i64 length,
                             double* scratch) {
  if (format.bytes == 8) return static_cast<const double*>(data) + start;
  if (format.bytes == 4) decode_run<u32>(data, format, start, length, scratch);
  if (format.bytes == 2) decode_run<u16>(data, format, start, length, scratch);
  if (format.bytes == 1) decode_run<u8>(data, format, start, length, scratch);
  return scratch;
}
