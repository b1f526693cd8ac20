"""The intrinsics on bytes and shorts in a word, against NumPy."""

import numpy as np

from lpexplore.runtime import Kernel


def expectations(a, b):
    for count, width in ((4, 1), (2, 2)):
        for sign, dtype in (("s", np.dtype(f"i{width}")), ("u", np.dtype(f"u{width}"))):
            x, y = a.view(dtype).astype(int), b.view(dtype).astype(int)
            limits = np.iinfo(dtype).min, np.iinfo(dtype).max
            lanes = {
                "add": x + y,
                "sub": x - y,
                "cmpeq": -1 * (x == y),
                "cmpne": -1 * (x != y),
                f"add{sign}s": np.clip(x + y, *limits),
                f"sub{sign}s": np.clip(x - y, *limits),
                f"absdiff{sign}": abs(x - y),
                f"max{sign}": np.maximum(x, y),
                f"min{sign}": np.minimum(x, y),
                f"cmpge{sign}": -1 * (x >= y),
                f"cmpgt{sign}": -1 * (x > y),
                f"cmple{sign}": -1 * (x <= y),
                f"cmplt{sign}": -1 * (x < y),
            }
            for name, values in lanes.items():
                yield f"__v{name}{count}", values.astype(dtype).view(np.uint32)


def test_every_lane_matches_numpy(everywhere):
    edges = np.array([0, 1, 77, 127, 128, 129, 255], np.uint8)
    a, b = np.random.default_rng(0).choice(edges, (2, 2048)).view(np.uint32)
    expected = dict(expectations(a, b))
    calls = "".join(f"out[{n * a.size} + i] = {f}(a[i], b[i]);" for n, f in enumerate(expected))
    source = f"""__global__ void k(unsigned* out, const unsigned* a, const unsigned* b) {{
        int i = threadIdx.x; {calls} }}"""
    out = np.zeros((len(expected), a.size), np.uint32)
    Kernel(source, "k")(1, a.size, (out, a, b))
    for actual, (name, values) in zip(out, expected.items(), strict=True):
        np.testing.assert_array_equal(actual, values, err_msg=name)
