import numpy as np
import pytest

from lpexplore.ops import broadcast_tensors, broadcast_tensors_backward
from tests.ops.support import (
    assert_rounded_once,
    assert_same_bits,
    double,
    every_dtype,
    every_view,
    normal,
    stored,
)

torch = pytest.importorskip("torch")

SHAPES = [
    [(5,)],
    [(), (3, 70)],
    [(300, 1), (40,)],
    [(2, 1, 3, 1, 2, 17), (3, 1, 2, 1, 1), (17,)],
    [(0, 1), (3,)],
]


@every_dtype
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_both_passes_match_torch(dtype, shapes):
    tensors = [normal(shape, dtype) for shape in shapes]
    leaves = [double(tensor) for tensor in tensors]
    results, expected = broadcast_tensors(*tensors), torch.broadcast_tensors(*leaves)
    for x, leaf, result, wanted in zip(tensors, leaves, results, expected, strict=True):
        assert_same_bits(result, stored(wanted.detach(), dtype))
        grad = normal(result.shape, dtype, seed=1)
        wanted.backward(double(grad))
        assert_rounded_once(broadcast_tensors_backward(grad, x), leaf.grad, magnitude=20)


def test_the_gradient_is_summed_in_float32():
    grad = stored(np.ones((4096, 3)), "bfloat16")
    assert np.all(broadcast_tensors_backward(grad, grad[0]) == 4096)


@every_view
def test_views(view):
    x, grad = normal((5, 1, 40), "float16"), normal((5, 3, 40), "float16")
    assert_same_bits(broadcast_tensors(view(x), view(grad))[0], np.broadcast_to(x, grad.shape))
    expected = double(grad).sum(1, keepdim=True)
    assert_rounded_once(broadcast_tensors_backward(view(grad), x), expected)


def test_any_number_of_tensors_can_be_checked():
    assert broadcast_tensors.check(*(normal(s, "float16") for s in [(2, 1, 1), (3, 1), 4])).ok


def test_bad_shapes_are_refused():
    with pytest.raises(ValueError, match=r"do not broadcast: x0 \(2,\), x1 \(3,\)"):
        broadcast_tensors(normal(2, "float16"), normal(3, "float16"))
    with pytest.raises(ValueError, match=r"grad has shape \(1,\); it must be \(3,\)"):
        broadcast_tensors_backward(normal(1, "float16"), normal(3, "float16"))
    with pytest.raises(ValueError, match=r"10 axes.*up to 8"):
        broadcast_tensors(normal((2, 1) * 5, "float16"), normal((1, 2) * 5, "float16"))
