"""Inputs for the operators' tests, and an assertion that owes nothing to `check`."""

import numpy as np
import pytest

from lpexplore.formats import format_of
from lpexplore.runtime import launching

DTYPES = ("float32", "float16", "bfloat16")
every_dtype = pytest.mark.parametrize("dtype", DTYPES)
narrow_dtypes = pytest.mark.parametrize("dtype", DTYPES[1:])


def stored(values, dtype):
    return np.asarray(values, np.float32).astype(format_of(dtype).dtype)


def normal(shape, dtype, seed=0, scale=1.0):
    return stored(scale * np.random.default_rng(seed).standard_normal(shape), dtype)


def every_pattern(dtype):
    return np.arange(2**16, dtype=np.uint16).view(format_of(dtype).dtype)


def offset(array, by=1):
    """The same values, starting `by` elements into an allocation."""
    view = np.empty(array.size + by, array.dtype)[by:].reshape(array.shape)
    view[...] = array
    return view


def strided(array):
    return np.stack([array, array], axis=-1)[..., 1]


def backwards(array):
    return np.flip(np.flip(array).copy())


def transposed(array):
    return array.T.copy().T


every_view = pytest.mark.parametrize("view", [offset, strided, backwards, transposed])


def double(array):
    """A float64 torch leaf, which is the reference."""
    torch = pytest.importorskip("torch")
    return torch.tensor(np.asarray(array).astype(np.float64), requires_grad=True)


def assert_rounded_once(actual, expected, magnitude=1.0):
    """Within half a ULP, and a few float32 roundoffs of intermediates of this magnitude."""
    expected = expected.detach().numpy() if hasattr(expected, "detach") else np.asarray(expected)
    assert actual.shape == expected.shape
    allowed = format_of(actual.dtype).spacing(expected) / 2 + 2.0**-21 * (abs(expected) + magnitude)
    assert np.all(abs(actual.astype(np.float64) - expected) <= allowed)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def kernels_of(function, *args, **named):
    with launching() as launches:
        function(*args, **named)
    return [launch.kernel for launch in launches]
