"""Kernels in the styles that people write, against NumPy. NVRTC shows that they are real CUDA."""

from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy.testing import assert_allclose, assert_array_equal

from lpexplore.runtime import Kernel, nvrtc

WILD = Path(__file__).with_name("wild")
INSTANCES = {
    "rms_norm": "model::rms_norm<__nv_bfloat16>",
    "transpose": "transpose<double, 16>",
    "gelu": "gelu<nv_bfloat16>",
}


def wild(name):
    return Kernel(WILD / f"{name}.cu", INSTANCES.get(name, name))


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def integers(low, high, *shape, dtype):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


@pytest.mark.skipif(bool(nvrtc.missing()), reason="needs NVRTC")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("path", sorted(WILD.glob("*.cu")), ids=lambda path: path.stem)
def test_nvrtc_compiles_it(path, arch):
    name = INSTANCES.get(path.stem, path.stem)
    cubin = nvrtc.compile_cubin(path, [name], arch)
    assert cubin.lowered_names[name].encode() in cubin.image


def test_softmax(everywhere):
    x = normal(3, 301) * 20
    out = np.empty_like(x)
    wild("softmax")((3,), (128,), (out, x, 301), shared_mem=4 * 4)
    exponentials = np.exp(x.astype(float) - x.max(1, keepdims=True))
    assert_allclose(out, exponentials / exponentials.sum(1, keepdims=True), rtol=1e-4, atol=1e-30)


def test_rms_norm(everywhere):
    x, weight = normal(4, 513, dtype=bfloat16), normal(513, dtype=bfloat16)
    out = np.empty_like(x)
    wild("rms_norm")((4,), (96,), (out, x, weight, 1e-6, 513))
    x, weight = x.astype(float), weight.astype(float)
    expected = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * weight
    assert_allclose(out.astype(float), expected, rtol=2**-7)


def test_tiled_matmul(everywhere):
    a, b = integers(-9, 9, 2, 13, 21, dtype="f2"), integers(-9, 9, 2, 21, 10, dtype="f2")
    c = np.empty((2, 13, 10), np.float32)
    wild("matmul")((2, 2, 2), (8, 8), (a, b, c, 13, 10, 21))
    assert_array_equal(c, a.astype(float) @ b.astype(float))


def test_vectorised_add(everywhere):
    a, b = normal(1003, dtype="f2"), normal(1004, dtype="f2")[:1003]
    c = np.empty_like(a)
    wild("vector_add")((2,), (64,), (a, b, c, 1003))
    assert_array_equal(c, a + b)


def test_scan(everywhere):
    data = integers(-(2**40), 2**40, 1000, dtype=np.int64)
    expected = data.cumsum()
    wild("scan")((1,), (1024,), (data, 1000))
    assert_array_equal(data, expected)


def test_histogram(everywhere):
    data, counts = integers(0, 256, 5000, dtype=np.uint8), np.zeros(256, np.uint64)
    wild("histogram")((5,), (100,), (data, data.size, counts), shared_mem=1024)
    assert_array_equal(counts, np.bincount(data))


def test_transpose(everywhere):
    x, out = normal(19, 37, dtype=float), np.empty((37, 19))
    wild("transpose")((3, 2), (16, 4), (out, x, 19, 37), shared_mem=16 * 17 * 8)
    assert_array_equal(out, x.T)


def test_gelu(everywhere):
    x = normal(512, dtype=bfloat16)
    out = np.empty_like(x)
    wild("gelu")((2,), (32,), (out, x))
    x = x.astype(float)
    expected = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    assert_allclose(out.astype(float), expected, rtol=2**-8, atol=1e-6)


def test_fp8_quantisation(everywhere):
    x, scales = normal(3, 160), np.empty(3, np.float32)
    out = np.empty(x.shape, float8_e4m3fn)
    wild("quantize")((3,), (40,), (out, scales, x))
    assert_array_equal(scales, np.abs(x).max(1) / np.float32(448))
    assert_array_equal(out, (x / scales[:, None]).astype(float8_e4m3fn))


def test_stream_compaction(everywhere):
    data, count = integers(-50, 50, 333, dtype=np.int32), np.zeros(1, np.int32)
    kept = np.zeros_like(data)
    wild("compact")((3,), (128,), (kept, count, data, 333))
    assert sorted(kept[: count[0]]) == sorted(data[data > 0])


def test_single_pass_sum(everywhere):
    data, parts = integers(-99, 99, 7, 32, dtype="f4"), np.empty(7, np.float32)
    for _ in range(2):  # its counter is left ready for the next launch
        result = np.zeros(1, np.float32)
        wild("total")((7,), (32,), (data, parts, result))
        assert result[0] == data.sum()


def test_argmin_by_a_struct_of_options(everywhere):
    x, out = normal(5, 200), np.empty(5, np.int32)
    options = np.array((200, -1.0), [("cols", "i4"), ("sign", "f4")])
    wild("argmax")((5,), (64,), (out, x, options))
    assert_array_equal(out, x.argmin(1))


def test_rotary_embedding(everywhere):
    x = normal(6, 16, dtype=bfloat16)
    turns = np.exp(1j * np.arange(6)[:, None] * 100.0 ** (-np.arange(8) / 8))
    expected = (x.astype(float).view(complex) * turns).view(float)
    wild("rope")((6,), (8,), (x, 100.0))
    assert_allclose(x.astype(float), expected, rtol=2**-8, atol=1e-5)
