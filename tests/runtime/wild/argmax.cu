// A tree reduction over structs in shared memory, with its options passed by value.
#include <math_constants.h>

#include <cassert>
#include <climits>

struct Options {
    int cols;
    float sign;
};

struct Best {
    float value;
    int index;
};

extern "C" __global__ void argmax(int* out, const float* in, Options options) {
    __shared__ Best best[64];
    assert(blockDim.x == 64);
    Best mine{-CUDART_INF_F, INT_MAX};
    for (int c = threadIdx.x; c < options.cols; c += 64) {
        float value = options.sign * in[blockIdx.x * options.cols + c];
        if (value > mine.value) mine = {value, c};
    }
    best[threadIdx.x] = mine;
    for (unsigned s = 32; s; s >>= 1) {
        __syncthreads();
        if (threadIdx.x < s && best[threadIdx.x + s].value > best[threadIdx.x].value)
            best[threadIdx.x] = best[threadIdx.x + s];
    }
    if (!threadIdx.x) out[blockIdx.x] = best[0].index;
}
