// Keeps the positive elements, with one atomic for each warp.
extern "C" __global__ void compact(int* kept, int* count, const int* data, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (data[i] > 0) {
        unsigned active = __activemask();
        int lane = threadIdx.x % 32, leader = __ffs(active) - 1, start;
        if (lane == leader) start = atomicAdd(count, __popc(active));
        start = __shfl_sync(active, start, leader);
        kept[start + __popc(active & ((1u << lane) - 1))] = data[i];
    }
}
