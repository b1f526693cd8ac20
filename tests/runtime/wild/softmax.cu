// A block per row: warp shuffles, then a second reduction through dynamic shared memory.
#include <cuda_runtime.h>
#include <float.h>
#include <math.h>

#define FULL_MASK 0xffffffffu

template <typename Op>
__inline__ __device__ float warpReduce(float val, Op op) {
#pragma unroll
    for (int offset = warpSize / 2; offset > 0; offset >>= 1)
        val = op(val, __shfl_xor_sync(FULL_MASK, val, offset));
    return val;
}

template <typename Op>
__device__ float blockReduce(float val, float identity, Op op) {
    extern __shared__ float partial[];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    val = warpReduce(val, op);
    __syncthreads();
    if (lane == 0) partial[warp] = val;
    __syncthreads();
    return warpReduce(lane < blockDim.x / warpSize ? partial[lane] : identity, op);
}

extern "C" __global__ void __launch_bounds__(256)
softmax(float* __restrict__ out, const float* __restrict__ in, int cols) {
    const float* row = in + (size_t)blockIdx.x * cols;
    float top = -FLT_MAX, sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) top = fmaxf(top, __ldg(&row[c]));
    top = blockReduce(top, -INFINITY, [](float a, float b) { return max(a, b); });
    for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += __expf(row[c] - top);
    sum = blockReduce(sum, 0.0f, [](float a, float b) { return a + b; });
    for (int c = threadIdx.x; c < cols; c += blockDim.x)
        out[blockIdx.x * cols + c] = __fdividef(expf(row[c] - top), sum);
}
