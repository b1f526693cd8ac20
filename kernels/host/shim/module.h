// Turns a kernel into the Module that the engine runs.
#pragma once

#include "../portable/signature.h"
#include "threads.h"

namespace lpx {

// Calls `kernel` with parameters that lie one after another, each on a 16-byte boundary.
template <class... Remaining>
struct Unpack {
  template <class Kernel, class... Values>
  LPX_UNCHECKED static void call(Kernel kernel, const u8*, const Values&... values) {
    kernel(values...);
  }
};

template <class Next, class... Remaining>
struct Unpack<Next, Remaining...> {
  template <class Kernel, class... Values>
  LPX_UNCHECKED static void call(Kernel kernel, const u8* packed, const Values&... values) {
    Unpack<Remaining...>::call(kernel, packed + (sizeof(Next) + 15) / 16 * 16, values...,
                               *reinterpret_cast<const Next*>(packed));
  }
};

template <class... Parameters>
LPX_UNCHECKED void run_thread(void (*kernel)(), const u8* packed) {
  Unpack<Parameters...>::call(reinterpret_cast<void (*)(Parameters...)>(kernel), packed);
}

template <class... Parameters>
Module* bind(void (*kernel)(Parameters...), bool uses_volatile) {
  static constexpr u32 kSignature[] = {Parameter<Parameters>::code..., 0};
  this_module.uses_volatile = uses_volatile;
  this_module.signature = kSignature;
  this_module.kernel = reinterpret_cast<void (*)()>(kernel);
  this_module.run_thread = run_thread<Parameters...>;
  this_module.thread_index = reinterpret_cast<Index*>(&threadIdx);
  this_module.block_index = reinterpret_cast<Index*>(&blockIdx);
  this_module.block_dim = reinterpret_cast<Index*>(&blockDim);
  this_module.grid_dim = reinterpret_cast<Index*>(&gridDim);
  return &this_module;
}

}  // namespace lpx

// The line appended to each kernel's source defines this.
extern "C" __attribute__((visibility("default"))) lpx::Module* lpx_module;
