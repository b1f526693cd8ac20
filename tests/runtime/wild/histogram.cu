// Shared and global integer atomics, with the bins declared outside any function.
#include <stdint.h>

extern __shared__ unsigned int bins[];

extern "C" __global__ void histogram(const uint8_t* data, size_t n, unsigned long long* counts) {
    for (int b = threadIdx.x; b < 256; b += blockDim.x) bins[b] = 0;
    __syncthreads();
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&bins[data[i]], 1);
    __syncthreads();
    for (int b = threadIdx.x; b < 256; b += blockDim.x) atomicAdd(counts + b, bins[b]);
}
