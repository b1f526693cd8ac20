// Stacks that can be left and resumed. `ucontext` does the same ten times more slowly.
#pragma once

#include "../abi.h"

namespace lpx {

using Context = void*;  // the stack pointer of a suspended fiber, with its registers on top

extern "C" void switch_context(Context* save, Context resume) asm("lpx_switch_context");

#if defined(__x86_64__)
asm(R"(
  .text
lpx_switch_context:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");
// Six registers, the return address, and a word that aligns the stack as a call would.
constexpr int kFrameWords = 8, kReturnAddressWord = 6;
#elif defined(__aarch64__)
asm(R"(
  .text
  .p2align 2
lpx_switch_context:
  stp x29, x30, [sp, #-160]!
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  ldp x19, x20, [sp, #16]
  ldp x21, x22, [sp, #32]
  ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]
  ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x30, [sp], #160
  ret
)");
constexpr int kFrameWords = 20, kReturnAddressWord = 1;
#else
#error "the cpu back end runs on x86-64 and aarch64"
#endif

// A context that starts `body`, which must never return, on the stack that ends at `top`.
inline Context new_context(u64 top, void (*body)()) {
  u64* frame = reinterpret_cast<u64*>(top) - kFrameWords;
  frame[kReturnAddressWord] = reinterpret_cast<u64>(body);
  return frame;
}

}  // namespace lpx
