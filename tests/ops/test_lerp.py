import numpy as np
import pytest

from lpexplore.ops import lerp, lerp_backward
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

# x, y and weight, and the path that the forward pass takes.
PATHS = {
    ((), (), ()): "lerp_scalar_weight",
    ((1001,), (1001,), ()): "lerp_scalar_weight",
    ((2, 1, 2, 5, 1, 5), (2, 1, 2, 5, 1, 5), (1,)): "lerp_scalar_weight",
    ((2, 2, 5, 5), (2, 2, 5, 5), (5,)): "lerp_broadcast_weight",
    ((77,), (77,), (77,)): "lerp_broadcast_weight",
    ((9, 43), (9, 43), (9, 1)): "lerp_broadcast_weight",
    ((300, 40), (300, 40), (40,)): "lerp_broadcast_weight",
    ((2, 1, 2, 5, 5), (2, 2, 1, 5, 5), (1,)): "lerp_broadcast_inputs",
    ((2, 1, 3, 1, 2, 17), (1, 3, 1, 2, 1, 17), (2, 1, 1, 2, 2, 1)): "lerp_broadcast_inputs",
    ((), (1,), (50,)): "lerp_broadcast_inputs",
}
every_path = pytest.mark.parametrize("shapes", PATHS, ids=str)


def inputs(shapes, dtype):
    return [normal(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def assert_backward_matches_torch(grad, x, y, weight):
    leaves = [double(each) for each in (x, y, weight)]
    torch.lerp(*leaves).backward(double(grad))
    for result, leaf in zip(lerp_backward(grad, x, y, weight), leaves, strict=True):
        terms = grad.size / max(1, result.size)
        assert_rounded_once(result, leaf.grad, magnitude=8 * np.sqrt(terms))


@every_dtype
@every_path
def test_forward_matches_torch(dtype, shapes):
    arrays = inputs(shapes, dtype)
    assert_rounded_once(lerp(*arrays), torch.lerp(*map(double, arrays)), magnitude=8)


@every_path
def test_shapes_decide_the_path(shapes):
    (name,) = kernels_of(lerp, *inputs(shapes, "float16"))
    assert name.partition("<")[0] == PATHS[shapes]


@every_dtype
@every_path
def test_backward_matches_torch(dtype, shapes):
    grad = normal(np.broadcast_shapes(*shapes), dtype, seed=9)
    assert_backward_matches_torch(grad, *inputs(shapes, dtype))


def test_dw_is_summed_across_blocks():
    grad, x, y = inputs([100_003] * 3, "float16")
    assert_backward_matches_torch(grad, x, y, 0.25)


@pytest.mark.parametrize("variant", ["one_branch", "fused_multiply_add"])
def test_the_other_float32_variants_match_torch(variant):
    x, y = inputs([999, 999], "float16")
    assert_rounded_once(lerp(x, y, 0.7, variant=variant), torch.lerp(double(x), double(y), 0.7), 8)


def test_only_the_fused_variant_fuses():
    x, y = inputs([999, 999], "float32")
    weight = np.float32(0.3)
    assert_same_bits(lerp(x, y, weight, variant="one_branch"), x + weight * (y - x))
    fused = x + np.float64(weight) * (y - x)
    assert_same_bits(lerp(x, y, weight, variant="fused_multiply_add"), stored(fused, "float32"))


@narrow_dtypes
def test_all_narrow_rounds_every_step(dtype):
    grad, x, y = inputs([999] * 3, dtype)
    weight = stored(0.3, dtype)
    assert_same_bits(lerp(x, y, weight, variant="all_narrow"), x + weight * (y - x))
    dx, dy, _ = lerp_backward(grad, x, y, weight, variant="all_narrow")
    assert_same_bits(dy, grad * weight)
    assert_same_bits(dx, grad - dy)


@every_dtype
def test_two_branches_are_exact_at_both_ends(dtype):
    x, y = normal(999, dtype, scale=1000), normal(999, dtype, seed=1, scale=0.001)
    assert_same_bits(lerp(x, y, 0), x)
    assert_same_bits(lerp(x, y, 1), y)
    assert np.any(lerp(x, y, 1, variant="one_branch") != y)


def test_a_negative_weight_does_not_overflow_needlessly():
    assert lerp(np.float32(0), np.float32(2e38), -1.0) == np.float32(-2e38)


@pytest.mark.parametrize("weight", [0.0, 0.25, 0.75, 1.0, 2.0])
def test_infinities_follow_the_formula(weight):
    x, y = np.meshgrid(*[np.float32([-np.inf, 1, np.inf, np.nan])] * 2)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(lerp(x, y, weight), x + weight * (y - x))


def test_a_weight_may_be_wider_than_the_ends():
    grad, x, y = inputs([(3, 50)] * 3, "float16")
    weight = normal(50, "float32")
    assert_rounded_once(lerp(x, y, weight), torch.lerp(*map(double, (x, y, weight))), 8)
    assert [each.dtype for each in lerp_backward(grad, x, y, weight)] == ["f2", "f2", "f4"]
    assert_backward_matches_torch(grad, x, y, weight)


@pytest.mark.parametrize("weight", [0.3, np.float64(0.3), np.array(0.3)])
def test_a_number_is_used_as_float32(weight):
    x, y = inputs([99, 99], "float16")
    assert_same_bits(lerp(x, y, weight), lerp(x, y, np.float32(0.3)))
    assert lerp_backward(x, x, y, weight)[2].dtype == np.float16


@pytest.mark.parametrize("offsets", [(0, 0), (1, 1), (7, 7), (3, 0), (0, 4)])
def test_every_head_and_tail(offsets):
    for length in range(41):
        x, y = inputs([length, length], "float16")
        result = lerp(offset(x, offsets[0]), offset(y, offsets[1]), 0.25)
        assert_rounded_once(result, torch.lerp(double(x), double(y), 0.25), magnitude=8)


@every_view
@pytest.mark.parametrize("weight_shape", [(), (40,), (7, 40)])
def test_views(view, weight_shape):
    grad, x, y, weight = inputs([(7, 40)] * 3 + [weight_shape], "float16")
    assert_same_bits(lerp(view(x), view(y), view(weight)), lerp(x, y, weight))
    assert_backward_matches_torch(view(grad), view(x), y, view(weight))


@pytest.mark.parametrize("shapes", [((0,), (0,), ()), ((0, 3), (3,), (1, 3)), ((3, 1), (0,), ())])
def test_empty(shapes):
    arrays = inputs(shapes, "float16")
    result = lerp(*arrays)
    assert result.shape == np.broadcast_shapes(*shapes)
    for gradient, array in zip(lerp_backward(result, *arrays), arrays, strict=True):
        assert_same_bits(gradient, np.zeros_like(array))


def test_bad_arguments_are_refused():
    x = normal(3, "float16")
    with pytest.raises(ValueError, match=r"do not broadcast: x \(3,\), y \(3,\), weight \(2,\)"):
        lerp(x, x, x[:2])
    with pytest.raises(ValueError, match="x is float16, y is float32"):
        lerp(x, normal(3, "float32"), 0.5)
    with pytest.raises(ValueError, match="weight has dtype float64; choose from float32, float16"):
        lerp(x, x, np.ones(3))
    with pytest.raises(ValueError, match=r"grad has shape \(2,\); it must be \(3,\)"):
        lerp_backward(x[:2], x, x, 0.5)
