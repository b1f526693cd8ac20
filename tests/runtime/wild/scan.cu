// An inclusive scan of one block: within warps by shuffles, then across them.
extern "C" __global__ void scan(long long* data, unsigned n) {
    __shared__ long long totals[32];
    unsigned lane = threadIdx.x & (warpSize - 1), warp = threadIdx.x / warpSize;
    long long value = threadIdx.x < n ? data[threadIdx.x] : 0;
    for (int d = 1; d < 32; d *= 2) {
        long long before = __shfl_up_sync(0xffffffff, value, d);
        if (lane >= d) value += before;
    }
    if (lane == 31) totals[warp] = value;
    __syncthreads();
    for (unsigned w = 0; w < warp; w++) value += totals[w];
    if (threadIdx.x < n) data[threadIdx.x] = value;
}
