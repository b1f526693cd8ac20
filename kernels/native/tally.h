// Adding a block of elements to a Summary on the host.
#pragma once

#include "host.h"
#include "measure.h"

// Sums and maxima are kept in this many lanes, since the compiler may not reorder them.
constexpr int LANES = 8;

struct BlockErrors {
  double abs[BLOCK];
  double rel[BLOCK];  // NaN where an exact result was divided by zero; `larger` skips it
  double ulp[BLOCK];
  int bin[BLOCK];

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

// `values` is padded with zeros to whole lanes.
template <class Combine>
double fold(const double* values, int length, Combine combine) {
  double lanes[LANES] = {};
  for (int i = 0; i < length; i += LANES) {
#pragma GCC unroll 1
    for (int lane = 0; lane < LANES; ++lane) lanes[lane] = combine(values[i + lane], lanes[lane]);
  }
  double result = 0;
  for (double lane : lanes) result = combine(lane, result);
  return result;
}

inline void keep_if_worst(const Element& element, Element (&worst)[WORST]) {
  int place = WORST;
  for (; place > 0 && magnitude(element.ulp) > magnitude(worst[place - 1].ulp); --place) {
    if (place < WORST) worst[place] = worst[place - 1];
  }
  if (place < WORST) worst[place] = element;
}

inline void tally_block(const double* actual, const double* expected, int length, i64 first_index,
                        const Format& format, Summary& summary) {
  const auto largest = [](double x, double so_far) { return larger(magnitude(x), so_far); };
  const auto sum = [](double x, double so_far) { return so_far + x; };
  const auto sum_of_sizes = [](double x, double so_far) { return so_far + magnitude(x); };

  BlockErrors errors;
  measure_block(actual, expected, length, format, errors);
  const u64 mismatches_before = summary.bins[MISMATCH_BIN];
  for (int i = 0; i < length; ++i) ++summary.bins[errors.bin[i]];
  summary.max_abs = larger(fold(errors.abs, length, largest), summary.max_abs);
  summary.max_rel = larger(fold(errors.rel, length, largest), summary.max_rel);
  summary.sum_ulp += fold(errors.ulp, length, sum_of_sizes);
  summary.sum_signed_ulp += fold(errors.ulp, length, sum);

  const bool mismatched = summary.bins[MISMATCH_BIN] > mismatches_before;
  const double block_worst = mismatched ? infinity() : fold(errors.ulp, length, largest);
  if (block_worst <= magnitude(summary.worst[WORST - 1].ulp)) return;
  for (int i = 0; i < length; ++i) {
    const double ulp = ranked_ulp({errors.abs[i], errors.ulp[i], errors.bin[i]});
    keep_if_worst({ulp, first_index + i, actual[i], expected[i]}, summary.worst);
  }
}
