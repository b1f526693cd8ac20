// broadcast_tensors and its gradient.
#include "reduce.cuh"

template <typename T> __global__ void expand(T* out, const T* x, Layout<1> layout, int64 lanes) {
    const Row<1> row(layout, lanes);
    copy(row.share, out + row.start, row.line(0, x));
}

// Sums over the added and stretched axes in float32, and rounds once.
template <typename T, typename Out, typename Direction>
__global__ void sum_to_shape(Out* out, float* partials, const T* grad, Plan<1> plan) {
    Direction::reduce(plan, out, partials, Sum{1.0f}, Unchanged{}, operand<0>(grad));
}
