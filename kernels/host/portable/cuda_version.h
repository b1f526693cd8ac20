// Left undefined, these would send `#if CUDART_VERSION >= 11000` down its oldest branch.
#pragma once

#include <cstddef>

#define CUDART_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#define CUDA_VERSION CUDART_VERSION
