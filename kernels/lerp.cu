// lerp(x, y, w) = x + w(y - x) and its gradients. The weight may have a type of its own, W.
#include "reduce.cuh"

// ---- The forms of the arithmetic, one for each variant.

struct OneBranch {
    DEVICE float operator()(float x, float y, float w) const { return x + w * (y - x); }
};

struct FusedMultiplyAdd {
    DEVICE float operator()(float x, float y, float w) const { return fmaf(w, y - x, x); }
};

// Every step rounded to the storage type. It misses y at w = 1.
template <typename T> struct AllNarrow {
    DEVICE float operator()(float x, float y, float w) const {
        return x + rounded<T>(rounded<T>(w) * rounded<T>(y - x));
    }
};

// Steps from the nearer end, so both ends are exact. For a negative weight that is x: from y, the
// longer step could overflow. An infinite gap has no nearer end, and follows the formula.
struct TwoBranch {
    DEVICE float operator()(float x, float y, float w) const {
        const float gap = y - x;
        return w < 0.5f || isinf(gap) ? x + w * gap : y - gap * (1.0f - w);
    }
};

// ---- Forward, from the most general path to the fastest.

// Any of the three may be broadcast or strided.
template <typename T, typename W, typename Form>
__global__ void lerp_broadcast_inputs(T* out, const T* x, const T* y, const W* weight,
                                      Layout<3> layout, int64 lanes) {
    const Row<3> row(layout, lanes);
    map(row.share, out + row.start, Form{}, row.line(0, x), row.line(1, y), row.line(2, weight));
}

// x and y are contiguous and of the result's shape, so only the weight needs its strides.
template <typename T, typename W, typename Form>
__global__ void lerp_broadcast_weight(T* out, const T* x, const T* y, const W* weight,
                                      Layout<1> layout, int64 lanes) {
    const Row<1> row(layout, lanes);
    map(row.share, out + row.start, Form{}, Line<T>{x + row.start}, Line<T>{y + row.start},
        row.line(0, weight));
}

// The same, with one weight for all.
template <typename T, typename Form>
__global__ void lerp_scalar_weight(T* out, const T* x, const T* y, float weight, int64 count) {
    const auto lerp = [=](float from, float to) { return Form{}(from, to, weight); };
    map(share_of_grid(count), out, lerp, Line<T>{x}, Line<T>{y});
}

// ---- Backward. Each gradient is a sum of these terms, whose steps are rounded to Step.

template <typename Step> struct TermOfY {
    DEVICE float operator()(float grad, float w) const {
        return rounded<Step>(grad * rounded<Step>(w));
    }
};

template <typename Step> struct TermOfX {
    DEVICE float operator()(float grad, float w) const {
        return rounded<Step>(grad - TermOfY<Step>{}(grad, w));
    }
};

template <typename Step> struct TermOfWeight {
    DEVICE float operator()(float grad, float x, float y) const {
        return rounded<Step>(grad * rounded<Step>(y - x));
    }
};

// dx or dy, summed over the axes along which its input was broadcast. No term is ever stored.
template <typename T, typename W, typename Term, typename Direction>
__global__ void lerp_backward_broadcast_end(T* out, float* partials, const T* grad, const W* weight,
                                            Plan<2> plan) {
    Direction::reduce(plan, out, partials, Sum{1.0f}, Term{}, operand<0>(grad),
                      coefficient<1>(weight));
}

// dw, likewise.
template <typename T, typename W, typename Step, typename Direction>
__global__ void lerp_backward_broadcast_weight(W* out, float* partials, const T* grad, const T* x,
                                               const T* y, Plan<3> plan) {
    Direction::reduce(plan, out, partials, Sum{1.0f}, TermOfWeight<Step>{}, operand<0>(grad),
                      operand<1>(x), operand<2>(y));
}

// Contiguous inputs and one weight: all three in one pass, each block leaving its part of dw.
template <typename T, typename Step>
__global__ void lerp_backward_scalar_weight(T* dx, T* dy, float* partials, const T* grad,
                                            const T* x, const T* y, float weight, int64 count) {
    const Sum sum = {1.0f};
    const Line<T> grads = {grad}, xs = {x}, ys = {y};
    float total = sum.identity();
    const auto body = [&](auto width, int64 i) {
        const auto g = grads.load(width, i);
        const auto w = splat(width, weight);
        total += combine_pack(
            sum, apply<float>(TermOfWeight<Step>{}, g, xs.load(width, i), ys.load(width, i)));
        store(dx + i, apply<T>(TermOfX<Step>{}, g, w));
        store(dy + i, apply<T>(TermOfY<Step>{}, g, w));
    };
    walk(share_of_grid(count), body, grads, xs, ys);
    total = combine_lanes(sum, total, blockDim.x);
    if (threadIdx.x == 0) partials[blockIdx.x] = total;
}
