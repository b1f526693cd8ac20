// Packed loads through an aligned struct, and the standard library's names.
#include <cuda_bf16.h>

#include <cmath>
#include <type_traits>

template <typename T, int N>
struct alignas(sizeof(T) * N) Packed {
    T values[N];
};

__constant__ float kCubic = 0.044715f;

template <typename T>
__global__ void gelu(T* out, const T* in) {
    constexpr int N = std::is_same<T, float>::value ? 4 : 8;
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    Packed<T, N> pack = reinterpret_cast<const Packed<T, N>*>(in)[i];
    for (T& value : pack.values) {
        float x = value;
        value = 0.5f * x * (1 + std::tanh(sqrtf(2 / M_PI) * (x + kCubic * std::pow(x, 3))));
    }
    __stcs(reinterpret_cast<int4*>(out) + i, *reinterpret_cast<int4*>(&pack));
}
