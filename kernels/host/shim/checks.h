// The calls that the compiler's sanitizers insert; engine/checks.h explains them. Their fast paths
// are compiled into each kernel, because a call into another library costs more than a check.
#pragma once

#include "language.h"

namespace lpx {

[[gnu::always_inline]] LPX_UNCHECKED inline void check(void* pointer, u64 size, Access access) {
  u64 address = reinterpret_cast<u64>(pointer);
  const Range& range = lpx_unwatched[(address >> kSlotBits) % kSlotCount];
  u64 offset = address - range.begin;
  if (__builtin_expect(offset >= range.size || size > range.size - offset, 0))
    lpx_check_bounds(pointer, size, access);
}

struct TypeMismatch {
  const char* file;
  u32 line, column;
  const void* type;
  u8 log_alignment, kind;
};

}  // namespace lpx

#define LPX_INSERTED extern "C" [[gnu::used]] LPX_UNCHECKED inline void

#define LPX_BOUNDS_CHECKS(suffix, size, ...)                          \
  LPX_INSERTED __asan_load##suffix##_noabort(__VA_ARGS__) noexcept {  \
    lpx::check(address, size, lpx::Access::kRead);                    \
  }                                                                   \
  LPX_INSERTED __asan_store##suffix##_noabort(__VA_ARGS__) noexcept { \
    lpx::check(address, size, lpx::Access::kWrite);                   \
  }
LPX_BOUNDS_CHECKS(1, 1, void* address)
LPX_BOUNDS_CHECKS(2, 2, void* address)
LPX_BOUNDS_CHECKS(4, 4, void* address)
LPX_BOUNDS_CHECKS(8, 8, void* address)
LPX_BOUNDS_CHECKS(16, 16, void* address)
LPX_BOUNDS_CHECKS(N, size, void* address, long size)

LPX_INSERTED __asan_handle_no_return() noexcept {}
LPX_INSERTED __asan_before_dynamic_init(const void*) noexcept {}
LPX_INSERTED __asan_after_dynamic_init() noexcept {}

LPX_INSERTED __ubsan_handle_type_mismatch_v1(void* details, void* address) noexcept {
  constexpr lpx::u8 kStore = 1;
  auto* mismatch = static_cast<const lpx::TypeMismatch*>(details);
  if (mismatch->log_alignment == 0) lpx::lpx_overrun_variable();  // g++'s form of the next call
  auto access = mismatch->kind == kStore ? lpx::Access::kWrite : lpx::Access::kRead;
  lpx::lpx_check_alignment(address, 1u << mismatch->log_alignment, access);
}

LPX_INSERTED __ubsan_handle_local_out_of_bounds_abort() noexcept { lpx::lpx_overrun_variable(); }

// Calls to this one are inserted by lpexplore/runtime/cpu/struct_copies.py.
extern "C" [[gnu::used, gnu::always_inline]] inline void lpx_check_struct(
    const void* address, unsigned alignment, lpx::Access access) {
  if (__builtin_expect(reinterpret_cast<lpx::u64>(address) & (alignment - 1), 0))
    lpx::lpx_check_alignment(address, alignment, access);
}
