import math

import numpy as np
import pytest

from lpexplore.ops import pairwise_distance, pairwise_distance_backward
from tests.ops.support import (
    assert_rounded_once,
    assert_same_bits,
    double,
    every_dtype,
    every_view,
    narrow_dtypes,
    normal,
    stored,
)

torch = pytest.importorskip("torch")

every_p = pytest.mark.parametrize("p", [2, 1, 0, -1, 0.5, 3, math.inf, -math.inf])


def assert_matches_torch(x, y, p=2.0, eps=1e-6, keepdim=False):
    leaves = double(x), double(y)
    expected = torch.nn.functional.pairwise_distance(*leaves, p, eps, keepdim)
    assert_rounded_once(pairwise_distance(x, y, p, eps, keepdim), expected)
    grad = normal(expected.shape, x.dtype, seed=2)
    expected.backward(double(grad))
    results = pairwise_distance_backward(grad, x, y, p, eps, keepdim)
    for result, leaf in zip(results, leaves, strict=True):
        wanted = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad  # None for p = 0
        assert_rounded_once(result, wanted, magnitude=4)


@every_dtype
@every_p
def test_both_passes_match_torch(dtype, p):
    assert_matches_torch(normal((9, 75), dtype), normal((9, 75), dtype, 1), p)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [((5,), (5,)), ((40, 1), (40, 1)), ((3, 1, 19), (4, 19)), ((4, 19), ()), ((0, 3), (3,))],
    ids=str,
)
def test_shapes(shapes, keepdim):
    x, y = normal(shapes[0], "float16"), normal(shapes[1], "float16", 1)
    assert_matches_torch(x, y, keepdim=keepdim)


@pytest.mark.parametrize("p", [2, math.inf, -math.inf])
def test_a_vector_longer_than_one_block_takes(p):
    assert_matches_torch(normal(150_001, "float16"), normal(150_001, "float16", 1), p, eps=0)


@every_p
def test_zero_differences_and_ties(p):
    x = stored([[0, 0, 0, 0], [0, 1, -2, 2], [3, -3, 3, 3]], "float16")
    assert_matches_torch(x, np.zeros_like(x), p, eps=0)


@every_p
def test_a_nan_reaches_the_result_from_any_position(p):
    x = stored(np.where(np.eye(70), np.nan, 1.0), "float16")
    result = pairwise_distance(x, np.zeros_like(x), p)
    assert np.all(result == 70 if p == 0 else np.isnan(result))


@every_p
def test_empty_vectors_are_at_distance_zero(p):
    x = np.zeros((3, 0), np.float16)
    assert_same_bits(pairwise_distance(x, x, p), np.zeros(3, np.float16))
    dx, dy = pairwise_distance_backward(np.ones(3, np.float16), x, x, p)
    assert dx.shape == dy.shape == (3, 0)


@every_view
def test_views(view):
    assert_matches_torch(view(normal((40, 43), "float16")), view(normal((40, 43), "float16", 1)))


@narrow_dtypes
def test_composed_rounds_every_step(dtype):
    grad, x, y = normal(50, dtype), normal((50, 2), dtype), normal((50, 2), dtype, 1)
    difference = x - y + stored(1e-6, dtype)
    norm = np.sqrt(stored((difference * difference).astype(np.float32).sum(-1), dtype))
    assert_same_bits(pairwise_distance(x, y, variant="composed"), norm)
    dx, _ = pairwise_distance_backward(grad, x, y, variant="composed")
    assert_same_bits(dx, grad[:, None] * (difference / norm[:, None]))


@pytest.mark.parametrize(("gap", "composed"), [(300, np.inf), (1e-4, 0)])
def test_composed_float16_overflows_and_vanishes_where_fused_does_not(gap, composed):
    x, y = np.float16([gap]), np.float16([0])
    assert pairwise_distance(x, y, eps=0, variant="composed") == composed
    assert pairwise_distance(x, y, eps=0) == x[0]


def test_bad_arguments_are_refused():
    x = normal((2, 3), "float16")
    with pytest.raises(ValueError, match=r"do not broadcast: x \(2, 3\), y \(3, 2\)"):
        pairwise_distance(x, x.T)
    with pytest.raises(ValueError, match="both 0-d"):
        pairwise_distance(x[0, 0], x[0, 0])
    with pytest.raises(ValueError, match="p is nan"):
        pairwise_distance(x, x, p=math.nan)
    with pytest.raises(ValueError, match=r"grad has shape \(2,\); it must be \(2, 1\)"):
        pairwise_distance_backward(x[:, 0], x, x, keepdim=True)
