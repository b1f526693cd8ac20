// Strided and broadcast operands, addressed where they lie. lpexplore/ops/layout.py fills these in.
#pragma once

#include "lines.cuh"

constexpr int MAX_RANK = 8;

template <int OPERANDS> struct Offsets {
    int64 of[OPERANDS];
};

// One shape, innermost axis first, with each operand's strides in elements. It is read as `rows`
// lines of size[0] elements.
template <int OPERANDS> struct Layout {
    int64 rank;
    int64 rows;
    int64 size[MAX_RANK];
    int64 stride[OPERANDS][MAX_RANK];

    DEVICE int64 count() const { return rows * size[0]; }
    DEVICE Offsets<OPERANDS> row_start(int64 row) const { return offsets(1, row); }
    DEVICE Offsets<OPERANDS> element(int64 index) const { return offsets(0, index); }

private:
    // The outermost axis needs no division, so neither does a layout that has been merged flat.
    DEVICE Offsets<OPERANDS> offsets(int first_axis, int64 index) const {
        Offsets<OPERANDS> result = {};
#pragma unroll 1
        for (int axis = first_axis; axis < rank; ++axis) {
            const int64 above = axis + 1 < rank ? index / size[axis] : 0;
            const int64 position = index - above * size[axis];
#pragma unroll
            for (int k = 0; k < OPERANDS; ++k) result.of[k] += position * stride[k][axis];
            index = above;
        }
        return result;
    }
};

// The row of a layout that this thread works on, `lanes` threads to a row. Threads past the last
// row get an empty share.
template <int OPERANDS> struct Row {
    const Layout<OPERANDS>& layout;
    Share share;
    int64 start;  // in a contiguous array of the layout's shape
    Offsets<OPERANDS> offsets;

    DEVICE Row(const Layout<OPERANDS>& layout, int64 lanes, int64 thread = global_thread())
        : layout(layout) {
        const int64 row = thread / lanes;
        share = {row < layout.rows ? layout.size[0] : 0, thread - row * lanes, lanes};
        start = row * layout.size[0];
        offsets = layout.row_start(row);
    }

    template <typename T> DEVICE Line<T> line(int operand, const T* data) const {
        return {data + offsets.of[operand], layout.stride[operand][0]};
    }
};
