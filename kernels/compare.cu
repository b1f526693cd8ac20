// `compare` on the device. `measure` leaves one Partial for each block, and `summarise` folds them
// in a fixed order, so that the sums repeat bit for bit.
//
// A list of worst elements in every thread would double the hot loop. So a thread notes only its
// own worst. The five worst of all lie with the five worst threads, which `summarise` reads again.
#include "native/measure.h"

constexpr int THREADS = 256;

struct Suspect {
  double ulp;
  i64 index;  // of a pack until `summarise` has found the elements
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

// The elements that one 16-byte load of the narrower array gives.
template <class Actual, class Expected>
constexpr int PACK_SIZE =
    16 / (sizeof(Actual) < sizeof(Expected) ? sizeof(Actual) : sizeof(Expected));

// Gives the size of the element's error, as the worst are ranked.
__device__ __forceinline__ double add_element(double actual, double expected, const Format& format,
                                              Partial& partial, u32* bins) {
  const Error error = any_error(actual, expected, format);
  atomicAdd(bins + error.bin, 1u);
  partial.max_abs = larger(error.abs, partial.max_abs);
  // A float64 division is dear, so only a contender gets one.
  if (error.abs > 0.999 * partial.max_rel * magnitude(expected)) {
    partial.max_rel = larger(error.abs / magnitude(expected), partial.max_rel);
  }
  partial.sum_ulp += magnitude(error.ulp);
  partial.sum_signed_ulp += error.ulp;
  return magnitude(ranked_ulp(error));
}

__device__ __forceinline__ void merge(const Partial& from, Partial& into) {
  into.max_abs = larger(from.max_abs, into.max_abs);
  into.max_rel = larger(from.max_rel, into.max_rel);
  into.sum_ulp += from.sum_ulp;
  into.sum_signed_ulp += from.sum_signed_ulp;
  for (const Suspect& suspect : from.worst) keep_if_worst(suspect, into.worst);
}

// Gives every thread the whole block's Partial. It is a barrier too.
__device__ __forceinline__ const Partial& merge_block(Partial partial) {
  __shared__ Partial handed[THREADS];
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) handed[threadIdx.x] = partial;
    __syncthreads();
    if (threadIdx.x < half) merge(handed[threadIdx.x + half], partial);
  }
  if (threadIdx.x == 0) handed[0] = partial;
  __syncthreads();
  return handed[0];
}

// The arrays are bits, 16-byte aligned. Threads take packs in turn, the last, partial one included.
template <class Actual, class Expected>
__global__ void __launch_bounds__(THREADS, 2)
    measure(const Actual* __restrict__ actual, Format format, const Expected* __restrict__ expected,
            Format expected_as, i64 count, Partial* partials, Summary* summary) {
  constexpr int PACK = PACK_SIZE<Actual, Expected>;
  __shared__ u32 bins[BINS];
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) bins[bin] = 0;
  __syncthreads();

  Partial partial = {};
  i64 pack = i64(blockIdx.x) * THREADS + threadIdx.x;
  const auto add = [&](Actual got, Expected wanted) {
    const double size =
        add_element(decode(got, format), decode(wanted, expected_as), format, partial, bins);
    if (size > partial.worst[0].ulp) partial.worst[0] = {size, pack};
  };
  for (; pack < count / PACK; pack += i64(gridDim.x) * THREADS) {
    const auto got = reinterpret_cast<const Pack<Actual, PACK>*>(actual)[pack];
    const auto wanted = reinterpret_cast<const Pack<Expected, PACK>*>(expected)[pack];
#pragma unroll
    for (int i = 0; i < PACK; ++i) add(got.bits[i], wanted.bits[i]);
  }
  for (i64 i = pack * PACK; i < count; ++i) add(actual[i], expected[i]);

  const Partial& block = merge_block(partial);
  if (threadIdx.x == 0) partials[blockIdx.x] = block;
  for (int bin = threadIdx.x; bin < BINS; bin += THREADS) {
    if (bins[bin]) atomicAdd(summary->bins + bin, u64(bins[bin]));
  }
}

// One block, after `measure` has run with `blocks` of them.
template <class Actual, class Expected>
__global__ void __launch_bounds__(THREADS, 1)
    summarise(const Actual* actual, Format format, const Expected* expected, Format expected_as,
              i64 count, int blocks, const Partial* partials, Summary* summary) {
  constexpr int PACK = PACK_SIZE<Actual, Expected>;
  Partial partial = {};
  for (int block = threadIdx.x; block < blocks; block += THREADS) merge(partials[block], partial);
  const Partial& total = merge_block(partial);
  if (threadIdx.x == 0) {
    summary->max_abs = total.max_abs;
    summary->max_rel = total.max_rel;
    summary->sum_ulp = total.sum_ulp;
    summary->sum_signed_ulp = total.sum_signed_ulp;
  }

  Partial found = {};
  const i64 turn = i64(blocks) * THREADS * PACK;  // from one of a thread's packs to its next
  for (const Suspect& suspect : total.worst) {
    if (suspect.ulp == 0) break;
    const i64 first = suspect.index * PACK % turn + threadIdx.x / PACK * turn + threadIdx.x % PACK;
    for (i64 i = first; i < count; i += THREADS / PACK * turn) {
      const Error error =
          any_error(decode(actual[i], format), decode(expected[i], expected_as), format);
      keep_if_worst(Suspect{ranked_ulp(error), i}, found.worst);
    }
  }

  const Partial& elements = merge_block(found);
  if (threadIdx.x >= WORST) return;
  const auto [ulp, index] = elements.worst[threadIdx.x];
  if (ulp == 0) return;
  summary->worst[threadIdx.x] = {ulp, index, decode(actual[index], format),
                                 decode(expected[index], expected_as)};
}
