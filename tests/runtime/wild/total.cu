// A sum in one pass: the last block to finish adds up the others' parts. `volatile` is sound here.
__device__ unsigned int finished = 0;

__device__ float sum_of_warp(volatile float* lanes, float value) {
    for (int step = 16; step > 0; step /= 2) {
        lanes[threadIdx.x] = value;
        __syncwarp();
        value += lanes[threadIdx.x ^ step];
        __syncwarp();
    }
    return value;
}

extern "C" __global__ void total(const float* data, volatile float* parts, float* result) {
    __shared__ volatile float lanes[32];
    __shared__ bool isLast;
    float sum = sum_of_warp(lanes, data[blockIdx.x * 32 + threadIdx.x]);
    if (threadIdx.x == 0) {
        parts[blockIdx.x] = sum;
        __threadfence();
        isLast = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!isLast) return;
    sum = sum_of_warp(lanes, threadIdx.x < gridDim.x ? parts[threadIdx.x] : 0);
    if (threadIdx.x == 0) *result = sum;
}
