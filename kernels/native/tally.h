// Adding a block of elements to a Summary on the host.
#pragma once

#include "host.h"
#include "measure.h"

// Sums and maxima are kept in this many lanes, since the compiler may not reorder them.
constexpr int LANES = 4;
using Lanes = double __attribute__((vector_size(LANES * sizeof(double))));

struct alignas(Lanes) BlockErrors {
  double abs[BLOCK];
  double rel[BLOCK];  // NaN where an exact result was divided by zero, which no maximum takes
  double ulp[BLOCK];
  u64 bin[BLOCK];

  void set(int i, const Error& error, double expected) {
    abs[i] = error.abs;
    rel[i] = error.abs / magnitude(expected);
    ulp[i] = error.ulp;
    bin[i] = error.bin;
  }
};

inline void measure_block(const double* actual, const double* expected, int length,
                          const Format format, BlockErrors& __restrict errors) {
  i64 ordinary = 0;
  for (int i = 0; i < length; ++i) {
    errors.set(i, ordinary_error(actual[i], expected[i], format), expected[i]);
    ordinary += is_ordinary(actual[i], expected[i], format);
  }
  for (int i = 0; ordinary < length; ++i) {
    if (is_ordinary(actual[i], expected[i], format)) continue;
    errors.set(i, any_error(actual[i], expected[i], format), expected[i]);
    ++ordinary;
  }
  for (int i = length; i % LANES; ++i) errors.set(i, {}, 1);
}

// Adds the block's sums and maxima to the summary, and gives its largest |ULP|.
inline double fold_block(const BlockErrors& errors, int length, Summary& summary) {
  Lanes max_abs = {}, max_rel = {}, max_ulp = {}, sum_ulp = {}, sum_signed_ulp = {};
  for (int i = 0; i < length; i += LANES) {
    const Lanes abs = *reinterpret_cast<const Lanes*>(errors.abs + i);
    const Lanes rel = *reinterpret_cast<const Lanes*>(errors.rel + i);
    const Lanes ulp = *reinterpret_cast<const Lanes*>(errors.ulp + i);
    const Lanes size = ulp > -ulp ? ulp : -ulp;
    max_abs = abs > max_abs ? abs : max_abs;
    max_rel = rel > max_rel ? rel : max_rel;
    max_ulp = size > max_ulp ? size : max_ulp;
    sum_ulp += size;
    sum_signed_ulp += ulp;
  }
  double largest = 0;
  for (int lane = 0; lane < LANES; ++lane) {
    summary.max_abs = larger(max_abs[lane], summary.max_abs);
    summary.max_rel = larger(max_rel[lane], summary.max_rel);
    summary.sum_ulp += sum_ulp[lane];
    summary.sum_signed_ulp += sum_signed_ulp[lane];
    largest = larger(max_ulp[lane], largest);
  }
  return largest;
}

inline void tally_block(const double* actual, const double* expected, int length, i64 first_index,
                        const Format& format, Summary& summary) {
  BlockErrors errors;
  measure_block(actual, expected, length, format, errors);
  const u64 mismatches_before = summary.bins[MISMATCH_BIN];
  for (int i = 0; i < length; ++i) {
    ++summary.bins[errors.bin[i]];
    __builtin_prefetch(expected + BLOCK + i);  // memory would idle until the next block
  }
  const double largest = fold_block(errors, length, summary);

  const double block_worst = summary.bins[MISMATCH_BIN] > mismatches_before ? infinity() : largest;
  if (block_worst <= magnitude(summary.worst[WORST - 1].ulp)) return;
  // Backwards, or errors that grow along the array would each enter the list in turn.
  for (int i = length - 1; i >= 0; --i) {
    const double ulp = ranked_ulp({errors.abs[i], errors.ulp[i], errors.bin[i]});
    keep_if_worst(Element{ulp, first_index + i, actual[i], expected[i]}, summary.worst);
  }
}
