// Batched and tiled, on a 3-d grid.
#include <cuda_fp16.h>
#define TILE 8

extern "C" __global__ void matmul(const half* A, const half* B, float* C, int M, int N, int K) {
    __shared__ half As[TILE][TILE + 1],
                    Bs[TILE][TILE + 1];
    A += blockIdx.z * M * K, B += blockIdx.z * K * N, C += blockIdx.z * M * N;
    const uint tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float acc = 0;
    for (int t = 0; t < K; t += TILE) {
        As[ty][tx] = (row < M && t + tx < K) ? A[row * K + t + tx] : __float2half(0.f);
        Bs[ty][tx] = (col < N && t + ty < K) ? B[(t + ty) * N + col] : half(0);
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < TILE; ++k) acc = fmaf(__half2float(As[ty][k]), Bs[k][tx], acc);
        __syncthreads();
    }
    if (row < M && col < N) C[row * N + col] = acc;
}
