// `compare` on the device. `measure` leaves one Partial for each block, and `summarise` folds them
// in a fixed order, so that the sums repeat bit for bit. Arrays arrive as bits, 16-byte aligned.
#include "native/measure.h"

constexpr int THREADS = 256;

struct Suspect {
  double ulp;
  i64 index;
};

// All of a Summary but its bins, small enough to live in a thread's registers.
struct Partial {
  double max_abs;
  double max_rel;
  double sum_ulp;
  double sum_signed_ulp;
  Suspect worst[WORST];
};

template <class Bits, int COUNT>
struct alignas(16) Pack {
  Bits bits[COUNT];
};

__device__ __forceinline__ void add_element(double actual, double expected, i64 index,
                                            const Format& format, Partial& partial, u32* bins) {
  const Error error = any_error(actual, expected, format);
  atomicAdd(bins + error.bin, 1u);
  partial.max_abs = larger(error.abs, partial.max_abs);
  // A float64 division costs as much as all the rest, so only a contender gets one.
  if (error.abs > 0.999 * partial.max_rel * magnitude(expected)) {
    partial.max_rel = larger(error.abs / magnitude(expected), partial.max_rel);
  }
  partial.sum_ulp += magnitude(error.ulp);
  partial.sum_signed_ulp += error.ulp;
  keep_if_worst(Suspect{ranked_ulp(error), index}, partial.worst);
}

__device__ __forceinline__ void merge(const Partial& from, Partial& into) {
  into.max_abs = larger(from.max_abs, into.max_abs);
  into.max_rel = larger(from.max_rel, into.max_rel);
  into.sum_ulp += from.sum_ulp;
  into.sum_signed_ulp += from.sum_signed_ulp;
  for (const Suspect& suspect : from.worst) keep_if_worst(suspect, into.worst);
}

// Thread 0 ends with the whole block's. Every thread has passed a barrier by then.
__device__ __forceinline__ void merge_block(Partial& partial) {
  __shared__ Partial handed[THREADS / 2];
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) handed[threadIdx.x - half] = partial;
    __syncthreads();
    if (threadIdx.x < half) merge(handed[threadIdx.x], partial);
    __syncthreads();
  }
}

template <class Actual, class Expected>
__global__ void __launch_bounds__(THREADS)
    measure(const Actual* __restrict__ actual, Format format, const Expected* __restrict__ expected,
            Format expected_as, i64 count, Partial* partials, Summary* summary) {
  __shared__ u32 bins[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) bins[bin] = 0;
  __syncthreads();

  constexpr int PACK = 16 / (sizeof(Actual) < sizeof(Expected) ? sizeof(Actual) : sizeof(Expected));
  const i64 thread = i64(blockIdx.x) * THREADS + threadIdx.x;
  const i64 packs = count / PACK;
  Partial partial = {};
  for (i64 pack = thread; pack < packs; pack += i64(gridDim.x) * THREADS) {
    const auto got = reinterpret_cast<const Pack<Actual, PACK>*>(actual)[pack];
    const auto wanted = reinterpret_cast<const Pack<Expected, PACK>*>(expected)[pack];
#pragma unroll
    for (int i = 0; i < PACK; ++i) {
      add_element(decode(got.bits[i], format), decode(wanted.bits[i], expected_as), pack * PACK + i,
                  format, partial, bins);
    }
  }
  if (const i64 tail = packs * PACK + thread; tail < count) {
    add_element(decode(actual[tail], format), decode(expected[tail], expected_as), tail, format,
                partial, bins);
  }

  merge_block(partial);
  if (threadIdx.x == 0) partials[blockIdx.x] = partial;
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
    if (bins[bin]) atomicAdd(summary->bins + bin, u64(bins[bin]));
  }
}

template <class Actual, class Expected>
__global__ void __launch_bounds__(THREADS)
    summarise(const Actual* actual, Format format, const Expected* expected, Format expected_as,
              int blocks, const Partial* partials, Summary* summary) {
  Partial total = {};
  for (int block = threadIdx.x; block < blocks; block += THREADS) merge(partials[block], total);
  merge_block(total);
  if (threadIdx.x != 0) return;

  summary->max_abs = total.max_abs;
  summary->max_rel = total.max_rel;
  summary->sum_ulp = total.sum_ulp;
  summary->sum_signed_ulp = total.sum_signed_ulp;
#pragma unroll
  for (int place = 0; place < WORST; ++place) {
    const auto [ulp, index] = total.worst[place];
    if (ulp == 0) continue;
    summary->worst[place] = {ulp, index, decode(actual[index], format),
                             decode(expected[index], expected_as)};
  }
}
