import numpy as np
import pytest

from lpexplore.ops import mean, mean_backward
from tests.ops.support import (
    assert_rounded_once,
    assert_same_bits,
    double,
    every_dtype,
    every_view,
    kernels_of,
    narrow_dtypes,
    normal,
    offset,
    stored,
)

torch = pytest.importorskip("torch")

CASES = [
    ((), None),
    ((1,), 0),
    ((1001,), None),
    ((200_003,), None),
    ((67, 259), -1),
    ((3, 4099), 1),
    ((1031, 40), 0),
    ((1031, 43), 0),
    ((2000, 3), 0),
    ((3, 300, 48), 1),
    ((40, 3, 7, 33), (0, 2, 3)),
    ((2, 3, 2, 3, 2, 3), (4, 0, -4)),
]
every_case = pytest.mark.parametrize(("shape", "axis"), CASES, ids=str)
every_variant = pytest.mark.parametrize("variant", mean.variants)


@every_dtype
@every_case
@pytest.mark.parametrize("keepdims", [False, True])
def test_both_passes_match_torch(dtype, shape, axis, keepdims):
    x = normal(shape, dtype)
    leaf = double(x)
    expected = leaf.mean(axis, keepdim=keepdims)
    assert_rounded_once(mean(x, axis, keepdims), expected)
    grad = normal(expected.shape, dtype, seed=1)
    expected.backward(double(grad))
    assert_rounded_once(mean_backward(grad, x, axis, keepdims), leaf.grad, magnitude=0)


@every_case
def test_every_term_counts_once(shape, axis):
    x = stored(np.random.default_rng(0).integers(1, 9, shape), "float32")
    assert_same_bits(mean(x, axis), stored(double(x).mean(axis).detach(), "float32"))


def test_every_head_and_tail():
    for start in range(8):
        for length in range(1, 42):
            x = np.arange(length, dtype=np.float16)
            assert mean(offset(x, start)) == (length - 1) / 2


@pytest.mark.parametrize(
    ("shape", "axis", "expected"),
    [
        ((4, 512), 1, ["mean_float32_tree<__half, AlongRows>"]),
        ((4, 512), 0, ["mean_float32_tree<__half, DownColumns>"]),
        (
            (2**18,),
            0,
            ["mean_float32_tree<__half, AlongRows>", "merge_partials<Sum, __half, AlongRows>"],
        ),
    ],
)
def test_shapes_decide_the_path(shape, axis, expected):
    assert kernels_of(mean, np.zeros(shape, np.float16), axis) == expected


@narrow_dtypes
@pytest.mark.parametrize("length", [1, 15, 16, 17, 1000])
def test_the_narrow_variants_round_every_sum(dtype, length):
    x = normal((length, 3), dtype)
    running = x[0]
    for row in x[1:]:
        running = running + row
    level = x
    while len(level) > 1:
        pairs = len(level) // 2 * 2
        level = np.concatenate([level[0:pairs:2] + level[1:pairs:2], level[pairs:]])
    for variant, total in (("narrow_sequential", running), ("narrow_tree", level[0])):
        expected = stored(total.astype(np.float32) / np.float32(length), dtype)
        assert_same_bits(mean(x, 0, variant=variant), expected)


def test_a_running_bfloat16_total_stalls_and_a_tree_does_not():
    ones = stored(np.ones(4096), "bfloat16")
    assert mean(ones, variant="narrow_sequential") == 256 / 4096
    assert mean(ones, variant="narrow_tree") == mean(ones) == 1


def test_the_float16_gradient_is_subnormal_beyond_16384_terms():
    one, smallest_normal = np.float16(1), np.finfo(np.float16).smallest_normal
    assert np.all(mean_backward(one, np.zeros(16384, np.float16)) == smallest_normal)
    assert np.all(mean_backward(one, np.zeros(32768, np.float16)) == smallest_normal / 2)


@every_view
@every_variant
@pytest.mark.parametrize("axis", [None, 0, 2, (0, 2), ()])
def test_views(view, variant, axis):
    x = stored(np.random.default_rng(0).integers(-2, 3, (5, 3, 41)), "float16")
    expected = x.astype(np.float64).mean(axis)
    assert_rounded_once(mean(view(x), axis, variant=variant), expected, magnitude=0)


@every_view
def test_the_gradient_reads_views(view):
    x, grad = normal((5, 3, 41), "float16"), normal((5, 41), "float16")
    assert_same_bits(mean_backward(view(grad), x, 1), mean_backward(grad, x, 1))


@every_variant
def test_empty(variant):
    x = np.zeros((0, 40), np.float16)
    assert mean(x, 1, variant=variant).shape == (0,)
    assert np.isnan(mean(x, 0, variant=variant)).tolist() == [True] * 40
    assert mean_backward(np.ones(40, np.float16), x, 0).shape == (0, 40)


@pytest.mark.parametrize(
    ("axis", "message"),
    [(2, "axis is 2.*-2 to 1"), ((0, -2), "axis.*at most once"), (1.0, "axis is 1.0.*integer")],
)
def test_a_bad_axis_is_refused(axis, message):
    with pytest.raises(ValueError, match=message):
        mean(normal((2, 3), "float16"), axis)


def test_a_gradient_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"grad has shape \(3,\); it must be \(2,\)"):
        mean_backward(normal(3, "float16"), normal((2, 3), "float16"), axis=1)
