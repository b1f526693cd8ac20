// The mean over any axes, and its gradient. The division is in float32 in every variant.
#include "reduce.cuh"

// ---- Sums kept in the storage type.

// One running total for each output. It stalls once half its spacing exceeds the terms.
template <typename T>
__global__ void mean_narrow_sequential(T* out, const T* x, Layout<1> kept, Layout<1> reduced,
                                       float count) {
    const int64 output = global_thread();
    if (output >= kept.count()) return;
    const T* terms = x + kept.element(output).of[0];
    float total = 0.0f;
    for (int64 row = 0; row < reduced.rows; ++row) {
        const T* line = terms + reduced.row_start(row).of[0];
        for (int64 i = 0; i < reduced.size[0]; ++i) {
            total = rounded<T>(total + widen(line[i * reduced.stride[0][0]]));
        }
    }
    out[output] = narrow<T>(total / count);
}

constexpr int LEAVES = 16;

// Four levels of a tree that adds neighbours in pairs: out[output][branch] sums LEAVES terms. It
// is launched on its own result until one branch is left, with a divisor of 1 until then.
template <typename T>
__global__ void mean_narrow_tree(T* out, const T* x, Layout<1> kept, Layout<1> reduced,
                                 int64 branches, float divisor) {
    const int64 output = global_thread() / branches;
    if (output >= kept.count()) return;
    const T* terms = x + kept.element(output).of[0];
    const int64 first = (global_thread() - output * branches) * LEAVES;

    float sums[LEAVES];
#pragma unroll
    for (int k = 0; k < LEAVES; ++k) {
        const bool inside = first + k < reduced.count();
        sums[k] = inside ? widen(terms[reduced.element(first + k).of[0]]) : 0.0f;
    }
#pragma unroll
    for (int gap = 1; gap < LEAVES; gap *= 2) {
#pragma unroll
        for (int k = 0; k < LEAVES; k += 2 * gap) sums[k] = rounded<T>(sums[k] + sums[k + gap]);
    }
    out[global_thread()] = narrow<T>(sums[0] / divisor);
}

// ---- Sums kept in float32, across packs, warps and blocks, and rounded once.

template <typename T, typename Direction>
__global__ void mean_float32_tree(T* out, float* partials, const T* x, Plan<1> plan, float count) {
    Direction::reduce(plan, out, partials, Sum{count}, Unchanged{}, operand<0>(x));
}

// ---- Backward: grad / count, spread over the axes that were averaged.

template <typename T>
__global__ void mean_backward(T* dx, const T* grad, Layout<1> layout, int64 lanes, float count) {
    const Row<1> row(layout, lanes);
    if (row.share.length == 0) return;
    const Line<T> line = row.line(0, grad);
    if (line.step == 0) {  // one division serves the row
        fill(row.share, dx + row.start, narrow<T>(widen(*line.data) / count));
    } else {
        map(row.share, dx + row.start, [=](float g) { return g / count; }, line);
    }
}
