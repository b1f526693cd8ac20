// Rotates bfloat16 pairs by their position.
#include <cuda_bf16.h>

extern "C" __global__ void rope(__nv_bfloat162* x, float base) {
    float sine, cosine;
    sincosf(blockIdx.x * powf(base, -(float)threadIdx.x / blockDim.x), &sine, &cosine);
    auto& pair = x[blockIdx.x * blockDim.x + threadIdx.x];
    const float2 v = __bfloat1622float2(pair);
    pair = __floats2bfloat162_rn(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
}
