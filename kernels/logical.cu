// Logical operators. A value is true when any bit but its sign is set, which is what != 0 asks as
// long as subnormals are not flushed: NaN is true, and -0 is false.
#include "layout.cuh"

struct And {
    DEVICE bool operator()(float x, float y) const { return x != 0.0f && y != 0.0f; }
};

struct Or {
    DEVICE bool operator()(float x, float y) const { return x != 0.0f || y != 0.0f; }
};

struct Xor {
    DEVICE bool operator()(float x, float y) const { return (x != 0.0f) != (y != 0.0f); }
};

template <typename X, typename Y, typename Connective>
__global__ void logical_binary(bool* out, const X* x, const Y* y, Layout<2> layout, int64 lanes) {
    const Row<2> row(layout, lanes);
    map(row.share, out + row.start, Connective{}, row.line(0, x), row.line(1, y));
}

template <typename T>
__global__ void logical_not(bool* out, const T* x, Layout<1> layout, int64 lanes) {
    const Row<1> row(layout, lanes);
    map(row.share, out + row.start, [](float value) { return value == 0.0f; }, row.line(0, x));
}
