// Scales each row into fp8, with a float maximum built from compare-and-swap.
#include <cuda_fp8.h>

#include <algorithm>
#include <limits>

__device__ float atomicMaxFloat(float* address, float value) {
    int *bits = (int*)address, old = *bits, assumed;
    do {
        assumed = old;
        old = atomicCAS(bits, assumed, __float_as_int(::fmaxf(value, __int_as_float(assumed))));
    } while (assumed != old);
    return __int_as_float(old);
}

extern "C" __global__ void quantize(__nv_fp8x4_e4m3* out, float* scales, const float4* in) {
    __shared__ float largest;
    if (threadIdx.x == 0) largest = std::numeric_limits<float>::min();
    __syncthreads();
    float4 v = in[blockIdx.x * blockDim.x + threadIdx.x];
    atomicMaxFloat(&largest, std::max(fmaxf(fabsf(v.x), fabsf(v.y)), fmax(abs(v.z), abs(v.w))));
    __syncthreads();
    const float s = scales[blockIdx.x] = largest / 448.0f;
    out[blockIdx.x * blockDim.x + threadIdx.x] =
        __nv_fp8x4_e4m3(make_float4(v.x / s, v.y / s, v.z / s, v.w / s));
}
