// One AdamW step.
#include "layout.cuh"

// Worked out in float64 by the caller: 1 - beta2, computed in float32, is off by 200 roundoffs.
struct Constants {
    float keep;  // 1 - lr * weight_decay
    float beta1, one_minus_beta1;
    float beta2, one_minus_beta2;
    float step_size;   // lr / (1 - beta1^step)
    float correction;  // sqrt(1 - beta2^step)
    float eps;
};

struct State {
    float param, m, v;
};

// Each tensor that unfused code would store is rounded to Step. With float that changes nothing;
// with float16, v and eps can both vanish, and the quotient is then not finite.
template <typename Step> DEVICE State update(State old, float grad, const Constants& c) {
    const auto stored = [](float value) { return rounded<Step>(value); };
    const float m = stored(c.beta1 * stored(old.m) + c.one_minus_beta1 * grad);
    const float v = stored(stored(c.beta2 * stored(old.v)) + c.one_minus_beta2 * (grad * grad));
    const float denominator = stored(stored(stored(sqrtf(v)) / c.correction) + c.eps);
    return {stored(old.param * c.keep) - c.step_size * (m / denominator), m, v};
}

// ---- How the new parameter is rounded.

struct ToNearest {
    template <typename T> static DEVICE T round(float value, uint64) { return narrow<T>(value); }
};

// Up or down, with the probabilities that make the expected result the unrounded value.
struct Stochastically {
    // SplitMix64's output function, which turns a counter into a number in [0, 1).
    static DEVICE float uniform(uint64 counter) {
        uint64 z = counter * 0x9e3779b97f4a7c15ull;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
        z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
        return static_cast<unsigned>(z >> 40) * 0x1p-24f;
    }

    static DEVICE __half moved(__half value, int steps) {
        return __ushort_as_half(__half_as_ushort(value) + steps);
    }
    static DEVICE __nv_bfloat16 moved(__nv_bfloat16 value, int steps) {
        return __ushort_as_bfloat16(__bfloat16_as_ushort(value) + steps);
    }
    static DEVICE float moved(float value, int) { return value; }  // already on the grid

    template <typename T> static DEVICE T round(float value, uint64 counter) {
        const T nearest = narrow<T>(value);
        const float excess = fabsf(value) - fabsf(widen(nearest));
        if (excess == 0.0f || !isfinite(excess)) return nearest;
        const T other = moved(nearest, excess > 0.0f ? 1 : -1);
        const float chance = fabsf(excess / (widen(other) - widen(nearest)));
        return uniform(counter) < chance ? other : nearest;
    }
};

// P, G and M are the types of the parameter, gradient and moments that come in. The new moments
// are stored as Step. Element i draws its random bits from the counter `noise + i`.
template <typename P, typename G, typename M, typename NewP, typename Step, typename Rounding>
__global__ void adamw(NewP* new_param, Step* new_m, Step* new_v, const P* param, const G* grad,
                      const M* m, const M* v, Layout<4> layout, int64 lanes, Constants constants,
                      uint64 noise) {
    const Row<4> row(layout, lanes);
    const Line<P> params = row.line(0, param).seldom_broadcast();
    const Line<G> grads = row.line(1, grad).seldom_broadcast();
    const Line<M> ms = row.line(2, m).seldom_broadcast(), vs = row.line(3, v).seldom_broadcast();

    const auto body = [&](auto width, int64 i) {
        constexpr int N = decltype(width)::value;
        const auto old_param = params.load(width, i);
        const auto g = grads.load(width, i);
        const auto old_m = ms.load(width, i), old_v = vs.load(width, i);
        const int64 at = row.start + i;
        Pack<NewP, N> next_param;
        Pack<Step, N> next_m, next_v;
#pragma unroll
        for (int k = 0; k < N; ++k) {
            const State old = {widen(old_param.lane[k]), widen(old_m.lane[k]),
                               widen(old_v.lane[k])};
            const State next = update<Step>(old, widen(g.lane[k]), constants);
            next_param.lane[k] = Rounding::template round<NewP>(next.param, noise + at + k);
            next_m.lane[k] = narrow<Step>(next.m);
            next_v.lane[k] = narrow<Step>(next.v);
        }
        store(new_param + at, next_param);
        store(new_m + at, next_m);
        store(new_v + at, next_v);
    };
    walk(row.share, body, grads, params, ms, vs);
}
