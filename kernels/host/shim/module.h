// Turns a kernel into the Module that the engine runs.
#pragma once

#include "../portable/signature.h"
#include "threads.h"

namespace lpx {

// Calls `kernel` with parameters that lie one after another, each on a 16-byte boundary.
template <auto kernel, class... Remaining>
struct Unpack {
  template <class... Values>
  LPX_UNCHECKED static void call(const u8*, const Values&... values) {
    kernel(values...);
  }
};

template <auto kernel, class Next, class... Remaining>
struct Unpack<kernel, Next, Remaining...> {
  template <class... Values>
  LPX_UNCHECKED static void call(const u8* packed, const Values&... values) {
    Unpack<kernel, Remaining...>::call(packed + (sizeof(Next) + 15) / 16 * 16, values...,
                                       *reinterpret_cast<const Next*>(packed));
  }
};

// Tells a kernel from the maths functions of the same name, none of which returns void.
template <class... Parameters>
constexpr auto kernel_named(void (*kernel)(Parameters...)) {
  return kernel;
}

template <auto kernel, class... Parameters>
Module* bind(void (*)(Parameters...), bool uses_volatile) {
  static constexpr u32 kSignature[] = {Parameter<Parameters>::code..., 0};
  this_module.uses_volatile = uses_volatile;
  this_module.signature = kSignature;
  this_module.run_thread = Unpack<kernel, Parameters...>::template call<>;
  this_module.thread_index = reinterpret_cast<Index*>(&threadIdx);
  this_module.block_index = reinterpret_cast<Index*>(&blockIdx);
  this_module.block_dim = reinterpret_cast<Index*>(&blockDim);
  this_module.grid_dim = reinterpret_cast<Index*>(&gridDim);
  return &this_module;
}

}  // namespace lpx

// The lines appended to each kernel's source define this.
extern "C" __attribute__((visibility("default"))) lpx::Module* lpx_module;
