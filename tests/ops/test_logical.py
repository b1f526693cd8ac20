import numpy as np
import pytest

from lpexplore import ops
from tests.ops.support import (
    assert_same_bits,
    double,
    every_dtype,
    every_pattern,
    every_view,
    narrow_dtypes,
    stored,
)

torch = pytest.importorskip("torch")

every_connective = pytest.mark.parametrize("name", ["logical_and", "logical_or", "logical_xor"])


def half_zeros(shape, dtype, seed=0):
    return stored(np.random.default_rng(seed).choice([0.0, -0.0, -2.0, np.nan], shape), dtype)


def assert_matches_torch(name, *arrays):
    with np.errstate(invalid="ignore"):  # signalling NaNs
        expected = getattr(torch, name)(*map(double, arrays)).numpy()
    assert_same_bits(getattr(ops, name)(*arrays), expected)


@narrow_dtypes
@every_connective
def test_every_bit_pattern_against_true_and_false(dtype, name):
    patterns, others = every_pattern(dtype), stored([[0.0], [-0.0], [1.0], [np.nan]], dtype)
    assert_matches_torch(name, patterns, others)
    assert_matches_torch(name, others, patterns)


@narrow_dtypes
def test_only_the_two_zeros_are_false(dtype):
    assert_matches_torch("logical_not", every_pattern(dtype))
    assert list(np.flatnonzero(ops.logical_not(every_pattern(dtype)))) == [0x0000, 0x8000]


def test_float32_subnormals_are_true():
    values = np.uint32([0, 1 << 31, 1, 1 << 31 | 1, 0x7F800000, 0xFFFFFFFF]).view(np.float32)
    assert list(ops.logical_not(values)) == [True, True, False, False, False, False]


@every_dtype
@every_connective
@pytest.mark.parametrize(
    "shapes", [((), ()), ((1001,), (1001,)), ((3, 1, 43), (5, 1)), ((0, 3), (3,))], ids=str
)
def test_broadcasting(dtype, name, shapes):
    assert_matches_torch(name, half_zeros(shapes[0], dtype), half_zeros(shapes[1], dtype, 1))


@every_view
def test_views(view):
    x, y = half_zeros((7, 43), "float16"), half_zeros((7, 43), "float16", 1)
    assert_matches_torch("logical_xor", view(x), view(y))
    assert_matches_torch("logical_not", view(x))


def test_dtypes_may_differ_and_results_may_be_fed_back():
    x, y = half_zeros(99, "float32"), half_zeros(99, "float16", 1)
    assert_matches_torch("logical_and", x, y)
    assert_matches_torch("logical_not", ops.logical_and(x, y))


def test_bad_arguments_are_refused():
    x = half_zeros(3, "float16")
    with pytest.raises(ValueError, match=r"do not broadcast: x \(3,\), y \(2,\)"):
        ops.logical_or(x, x[:2])
    with pytest.raises(ValueError, match="y has dtype uint16; choose from float32"):
        ops.logical_or(x, x.view(np.uint16))
