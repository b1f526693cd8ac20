// The p-norm of x - y + eps over the last axis, and its gradients.
//
// Each step's result is rounded to Step: float in the fused variant, where that changes nothing,
// and the storage type in the one composed of separate operators. Sums are float32 in both.
#include "reduce.cuh"

template <typename Step> DEVICE float difference(float x, float y, float eps) {
    return rounded<Step>(rounded<Step>(x - y) + rounded<Step>(eps));
}

DEVICE float sign(float d) { return d > 0.0f ? 1.0f : d < 0.0f ? -1.0f : d; }

// ---- The norms. Each is a reduction of term(d), and slope(d, norm) is its derivative in d.

struct SumOfTerms {
    float p;

    DEVICE float identity() const { return 0.0f; }
    DEVICE float combine(float a, float b) const { return a + b; }
    DEVICE float finish(float total) const { return total; }
};

struct NonZeros : SumOfTerms {
    DEVICE float term(float d) const { return d != 0.0f; }
    DEVICE float slope(float, float) const { return 0.0f; }
};

struct Manhattan : SumOfTerms {
    DEVICE float term(float d) const { return fabsf(d); }
    DEVICE float slope(float d, float) const { return sign(d); }
};

template <typename Step> struct Euclidean : SumOfTerms {
    DEVICE float term(float d) const { return rounded<Step>(d * d); }
    DEVICE float finish(float total) const { return sqrtf(rounded<Step>(total)); }
    DEVICE float slope(float d, float norm) const { return norm == 0.0f ? 0.0f : d / norm; }
};

template <typename Step> struct AnyPower : SumOfTerms {
    DEVICE float term(float d) const { return rounded<Step>(powf(fabsf(d), p)); }

    // Rounding 1/p costs log(total) roundoffs, so the fused root, one a row, is taken in double.
    DEVICE float finish(float total) const {
        if constexpr (sizeof(Step) == sizeof(float)) {
            return static_cast<float>(pow(static_cast<double>(total), 1.0 / p));
        } else {
            return powf(rounded<Step>(total), rounded<Step>(1.0f / p));
        }
    }

    DEVICE float slope(float d, float norm) const {
        if (d == 0.0f || norm == 0.0f) return 0.0f;
        return sign(d) * powf(rounded<Step>(fabsf(d) / norm), p - 1.0f);
    }
};

// The largest magnitude for p = inf and the smallest for -inf. Unlike fmaxf, it keeps a NaN.
struct Extreme {
    float p;

    DEVICE float identity() const { return p > 0.0f ? 0.0f : -p; }
    DEVICE float term(float d) const { return fabsf(d); }
    DEVICE float combine(float a, float b) const {
        return (p > 0.0f ? a > b : a < b) || isnan(a) ? a : b;
    }
    DEVICE float finish(float total) const { return total; }
    DEVICE float slope(float d, float norm) const { return fabsf(d) == norm ? sign(d) : 0.0f; }
};

// ---- Forward. Out is float when the backward pass wants the norms.

template <typename T, typename Out, typename Step, typename Norm, typename Direction>
__global__ void pairwise_distance(Out* out, float* partials, const T* x, const T* y, Plan<2> plan,
                                  float p, float eps) {
    const Norm norm = {p};
    const auto term = [=](float a, float b) { return norm.term(difference<Step>(a, b, eps)); };
    Direction::reduce(plan, out, partials, norm, term, operand<0>(x), operand<1>(y));
}

// ---- Backward.

// How many elements of each row attain its extreme. They share the gradient equally.
template <typename T, typename Step, typename Direction>
__global__ void pairwise_distance_ties(float* out, float* partials, const T* x, const T* y,
                                       const float* norms, Plan<3> plan, float eps) {
    const auto is_tie = [=](float a, float b, float norm) {
        return fabsf(difference<Step>(a, b, eps)) == norm;
    };
    Direction::reduce(plan, out, partials, Sum{1.0f}, is_tie, operand<0>(x), operand<1>(y),
                      coefficient<2>(norms));
}

// The layout's rows are the vectors, so grad, norms and ties hold one value a row. `ties` is null
// for a finite p. Out is float when dx or dy is still to be summed over broadcast axes.
template <typename T, typename Out, typename Step, typename Norm>
__global__ void pairwise_distance_backward(Out* dx, Out* dy, const T* x, const T* y, const T* grad,
                                           const float* norms, const float* ties, Layout<4> layout,
                                           int64 lanes, float p, float eps) {
    const Row<4> row(layout, lanes);
    if (row.share.length == 0) return;
    const Line<T> xs = row.line(0, x).seldom_broadcast(), ys = row.line(1, y).seldom_broadcast();
    const float distance = rounded<Step>(*row.line(3, norms).data);
    const float sharers = ties ? fmaxf(*row.line(3, ties).data, 1.0f) : 1.0f;
    const float scale = rounded<Step>(widen(*row.line(2, grad).data) / sharers);

    const Norm norm = {p};
    const auto gradient = [=](float a, float b) {
        const float slope = norm.slope(difference<Step>(a, b, eps), distance);
        return rounded<Step>(scale * rounded<Step>(slope));
    };
    const auto body = [&](auto width, int64 i) {
        const auto of_x = apply<Out>(gradient, xs.load(width, i), ys.load(width, i));
        store(dx + row.start + i, of_x);
        store(dy + row.start + i, apply<Out>([](float value) { return -value; }, of_x));
    };
    walk(row.share, body, xs, ys);
}
