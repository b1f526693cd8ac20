// Embedding lookup and its gradient. Ids have been checked for range, and `padding` is a row or -1.
#include "lines.cuh"

// ---- Forward: a copy of one table row for each lookup, `lanes` threads to a row.

template <typename T>
__global__ void embedding(T* out, const T* table, int64 row_stride, int64 column_stride,
                          const int64* ids, int64 lookups, int64 width, int64 padding,
                          int64 lanes) {
    const int64 lookup = global_thread() / lanes;
    if (lookup >= lookups) return;
    const Share share = {width, global_thread() - lookup * lanes, lanes};
    const int64 id = ids[lookup];
    if (id == padding) {
        fill(share, out + lookup * width, narrow<T>(0.0f));
    } else {
        copy(share, out + lookup * width, Line<T>{table + id * row_stride, column_stride});
    }
}

// ---- Backward with atomics, into a zeroed table. The sums are kept in T, in no fixed order.

// Two 16-bit values that one 4-byte atomic adds at once.
DEVICE __half2 pair(__half low, __half high) { return __halves2half2(low, high); }
DEVICE __nv_bfloat162 pair(__nv_bfloat16 low, __nv_bfloat16 high) {
    return __halves2bfloat162(low, high);
}

template <typename T> DEVICE void add_pair(T* address, T low, T high) {
    atomicAdd(reinterpret_cast<decltype(pair(low, high))*>(address), pair(low, high));
}

// A paired atomic is much faster than a 16-bit one, so a lone value is paired with a zero on
// whichever side makes an aligned word, unless that side lies outside the row.
template <typename T> DEVICE void add_alone(T* row, int64 column, int64 width, T value) {
    const T zero = narrow<T>(0.0f);
    const bool starts_word = is_aligned<Pack<T, 2>>(row + column);
    if (starts_word && column + 1 < width) {
        add_pair(row + column, value, zero);
    } else if (!starts_word && column > 0) {
        add_pair(row + column - 1, zero, value);
    } else {
        atomicAdd(row + column, value);
    }
}

// Adds `values` into `row`, two columns at a time if the row's address is aligned for a Unit.
template <typename Unit, typename T>
DEVICE void add_row(T* row, const T* values, int64 step, int64 width) {
    if constexpr (sizeof(T) == 2) {
        const int64 paired = is_aligned<Unit>(row) ? width / 2 * 2 : 0;
        for (int64 column = 2 * threadIdx.x; column < paired; column += 2 * blockDim.x) {
            add_pair(row + column, values[column * step], values[(column + 1) * step]);
        }
        for (int64 column = paired + threadIdx.x; column < width; column += blockDim.x) {
            add_alone(row, column, width, values[column * step]);
        }
    } else {
        for (int64 column = threadIdx.x; column < width; column += blockDim.x) {
            atomicAdd(row + column, values[column * step]);
        }
    }
}

// A block's x runs over columns, and its y over lookups.
template <typename Unit, typename T>
DEVICE void scatter_rows(T* table_grad, const T* grad, int64 row_stride, int64 column_stride,
                         const int64* ids, int64 lookups, int64 width, int64 padding) {
    const int64 lookup = static_cast<int64>(blockIdx.x) * blockDim.y + threadIdx.y;
    if (lookup >= lookups || ids[lookup] == padding) return;
    add_row<Unit>(table_grad + ids[lookup] * width, grad + lookup * row_stride, column_stride,
                  width);
}

// THE BUG, as it shipped: it asks whether the row is aligned for one T, which every row is. With an
// odd width, the odd rows start in the middle of a word and their paired atomics fault.
template <typename T>
__global__ void embedding_backward_misaligned(T* table_grad, const T* grad, int64 row_stride,
                                              int64 column_stride, const int64* ids, int64 lookups,
                                              int64 width, int64 padding) {
    scatter_rows<T>(table_grad, grad, row_stride, column_stride, ids, lookups, width, padding);
}

// The one-line fix: ask whether the row is aligned for a pair.
template <typename T>
__global__ void embedding_backward_paired_atomic(T* table_grad, const T* grad, int64 row_stride,
                                                 int64 column_stride, const int64* ids,
                                                 int64 lookups, int64 width, int64 padding) {
    scatter_rows<Pack<T, 2>>(table_grad, grad, row_stride, column_stride, ids, lookups, width,
                             padding);
}

// ---- Backward without atomics: each table row sums its own lookups in float32, and rounds once.

// `order` lists the lookups sorted by id; those of row r are order[starts[r] .. starts[r + 1]).
template <typename T>
__global__ void embedding_backward_deterministic(T* table_grad, const T* grad, int64 row_stride,
                                                 int64 column_stride, const int64* order,
                                                 const int64* starts, int64 rows, int64 width,
                                                 int64 padding, int64 lanes) {
    const int64 row = global_thread() / lanes;
    if (row >= rows) return;
    const int64 first = starts[row];
    const int64 last = row == padding ? first : starts[row + 1];
    const Line<T> upstream = Line<T>{grad, column_stride, row_stride}.seldom_broadcast();

    const auto sum_columns = [&](auto columns, int64 i) {
        auto totals = splat(columns, 0.0f);
        for_each<LOADS_IN_FLIGHT>(first, last, 1, [&](int64 k) {
            const auto values = upstream.shifted(order[k] * row_stride).load(columns, i);
            totals = apply<float>([](float a, float b) { return a + b; }, totals, values);
        });
        store(table_grad + row * width + i, apply<T>([](float total) { return total; }, totals));
    };
    walk({width, global_thread() - row * lanes, lanes}, sum_columns, upstream);
}
