// Checks each access. The compiler's sanitizers insert the calls, and these functions stand in
// for their runtimes.
//
// Alignment is checked by the front end, against the type that the source accesses, so the
// optimiser can neither hide a misaligned access by splitting it nor invent one by merging two.
// Bounds are checked on the loads and stores that remain after optimisation.
#pragma once

#include "lockstep.h"

namespace lpx {

enum class Access { kRead, kWrite, kAtomic };

[[noreturn]] inline void fault(Outcome outcome, u64 address, u64 size, Access access) {
  constexpr const char* kNames[] = {"read", "write", "atomic update"};
  Reply& reply = control->reply;
  u32 slot = address >> kSlotBits < kSlotCount ? slot_of(address) : 0;
  const Region& region = regions[slot];
  bool is_buffer = slot - kBufferSlots < control->request.buffer_count;
  reply.buffer = is_buffer ? static_cast<long long>(slot - kBufferSlots) : -1;
  reply.offset = address - region.range.begin;
  reply.size = size;
  reply.extent = region.range.size;
  snprintf(reply.variable, sizeof reply.variable, "%s", region.variable ? region.variable : "");
  fail(outcome, "%s", kNames[int(access)]);
}

// The kernel's own library holds its constants and its `__device__` variables.
inline Range own_library;

inline bool in_own_library(u64 address, u64 size) {
  if (own_library.holds(address, size)) return true;
  LibraryInfo own, found;
  if (!dladdr(module, &own) || !dladdr(reinterpret_cast<void*>(address + size - 1), &found))
    return false;
  u64 base = reinterpret_cast<u64>(own.base);
  if (found.base != own.base || address < base) return false;
  own_library = {base, address + size - base};
  return true;
}

[[gnu::noinline]] inline void check_slowly(u64 address, u64 size, Access access) {
  if (size == 0) return;
  if (regions[slot_of(address)].range.holds(address, size)) {
    if (access != Access::kAtomic) lockstep.note(address, size, access == Access::kWrite);
  } else if (!in_own_library(address, size)) {
    fault(Outcome::kOutOfBounds, address, size, access);
  }
}

[[gnu::always_inline]] inline void check_bounds(const void* pointer, u64 size, Access access) {
  u64 address = reinterpret_cast<u64>(pointer);
  if (__builtin_expect(!unwatched[slot_of(address)].holds(address, size), 0))
    check_slowly(address, size, access);
}

inline void check_alignment(const void* pointer, u64 alignment, Access access) {
  constexpr u64 kWidestAccess = 16;
  u64 address = reinterpret_cast<u64>(pointer);
  u64 size = alignment < kWidestAccess ? alignment : kWidestAccess;
  // Local variables are exempt: on a GPU they are registers, or the compiler aligns them.
  if (address % size && regions[slot_of(address)].range.begin)
    fault(Outcome::kMisaligned, address, size, access);
}

struct TypeMismatch {
  const char* file;
  u32 line, column;
  const void* type;
  u8 log_alignment, kind;
};

}  // namespace lpx

#pragma GCC visibility push(default)
extern "C" {

#define LPX_CHECKS_OF_SIZE(size)                         \
  void __asan_load##size##_noabort(void* address) {      \
    check_bounds(address, size, lpx::Access::kRead);     \
  }                                                      \
  void __asan_store##size##_noabort(void* address) {     \
    check_bounds(address, size, lpx::Access::kWrite);    \
  }
LPX_CHECKS_OF_SIZE(1)
LPX_CHECKS_OF_SIZE(2)
LPX_CHECKS_OF_SIZE(4)
LPX_CHECKS_OF_SIZE(8)
LPX_CHECKS_OF_SIZE(16)

void __asan_loadN_noabort(void* address, long size) {
  check_bounds(address, size, lpx::Access::kRead);
}

void __asan_storeN_noabort(void* address, long size) {
  check_bounds(address, size, lpx::Access::kWrite);
}

void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}

void __ubsan_handle_type_mismatch_v1(const lpx::TypeMismatch* mismatch, const void* address) {
  constexpr lpx::u8 kStore = 1;
  lpx::lpx_misaligned(address, 1u << mismatch->log_alignment, mismatch->kind == kStore);
}
}
#pragma GCC visibility pop
