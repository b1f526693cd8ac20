// Eight halves at a time, through casts of local arrays.
#include <cuda_fp16.h>
#define LDST128(value) (reinterpret_cast<float4*>(&(value))[0])
#define HALF2(value) (reinterpret_cast<half2*>(&(value))[0])

__global__ void vector_add(half* a, half* b, half* c, int n) {
  int i = 8 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 7 < n) {
    __align__(16) half pa[8], pb[8], pc[8];
    LDST128(pa[0]) = LDST128(a[i]);
    LDST128(pb[0]) = LDST128(b[i]);
#pragma unroll
    for (int j = 0; j < 8; j += 2) HALF2(pc[j]) = __hadd2(HALF2(pa[j]), HALF2(pb[j]));
    LDST128(c[i]) = LDST128(pc[0]);
  } else {
    for (; i < n; ++i) c[i] = a[i] + b[i];
  }
}
