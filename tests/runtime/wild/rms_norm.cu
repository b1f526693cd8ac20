// A template in a namespace, with shared memory declared inside a device function.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

namespace model {

template <typename T>
__device__ __forceinline__ T block_sum(T value) {
  static __shared__ T sums[32];
  for (int mask = 16; mask > 0; mask >>= 1) value += __shfl_down_sync(~0u, value, mask, 32);
  if ((threadIdx.x & 31) == 0) sums[threadIdx.x >> 5] = value;
  __syncthreads();
  value = threadIdx.x < (blockDim.x >> 5) ? sums[threadIdx.x & 31] : T(0);
  for (int mask = 16; mask > 0; mask >>= 1) value += __shfl_down_sync(~0u, value, mask, 32);
  return value;
}

template <typename scalar_t>
__global__ void rms_norm(scalar_t* out, const scalar_t* input, const scalar_t* weight,
                         const float epsilon, const int64_t hidden) {
  __shared__ float s_scale;
  float squares = 0.f;
  for (int64_t i = threadIdx.x; i < hidden; i += blockDim.x) {
    const float x = (float)input[blockIdx.x * hidden + i];
    squares += x * x;
  }
  squares = block_sum<float>(squares);
  if (threadIdx.x == 0) s_scale = rsqrtf(squares / hidden + epsilon);
  __syncthreads();
  for (int64_t i = threadIdx.x; i < hidden; i += blockDim.x) {
    const float x = static_cast<float>(input[blockIdx.x * hidden + i]);
    out[blockIdx.x * hidden + i] = ((scalar_t)(x * s_scale)) * weight[i];
  }
}

}  // namespace model
