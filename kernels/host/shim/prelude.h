// What a CUDA compiler provides without any #include. It precedes every kernel on the host.
#pragma once

#include "language.h"
#include "vector_types.h"

#include "atomics.h"
#include "checks.h"
#include "float_intrinsics.h"
#include "integer_intrinsics.h"
#include "math_functions.h"
#include "simd_intrinsics.h"
#include "threads.h"
#include "warp.h"

#include <cmath>
#include <cstddef>

#include "module.h"
