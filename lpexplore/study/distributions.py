"""Named distributions: of floating values, in float64 before rounding, and of ids."""

import re
from collections.abc import Callable, Collection

import numpy as np
from numpy.random import Generator

from lpexplore.formats import Format
from lpexplore.limits import require_choice

Extent = tuple[int, ...]


def _signs(rng: Generator, shape: Extent) -> np.ndarray:
    return np.where(rng.random(shape) < 0.5, -1.0, 1.0)


def _wide_range(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    # Capped so that products of a few values still fit in float32.
    reach = min(-fmt.min_exponent, 30)
    return _signs(rng, shape) * np.exp2(rng.uniform(-reach, reach, shape))


def _near_overflow(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    return _signs(rng, shape) * rng.uniform(fmt.max / 4, fmt.max, shape)


def _subnormal(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    return _signs(rng, shape) * rng.integers(1, 2**fmt.mantissa_bits, shape) * fmt.min_subnormal


def _special_values(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    magnitudes = [0.0, fmt.min_subnormal, fmt.min_normal, 1.0, fmt.max]
    magnitudes += [np.inf] if fmt.has_infinity else []
    values = np.array([np.nan, *magnitudes, *np.negative(magnitudes)])
    # Dealt rather than drawn, so that a dozen elements already hold every one of them.
    dealt = np.resize(rng.permutation(values), shape)
    return rng.permutation(dealt.ravel()).reshape(shape)


def _zero_rows(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    values = rng.standard_normal(shape)
    np.atleast_2d(values)[..., ::2, :] = 0
    return values


def _one_hot(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
    lots = rng.random(shape or (1,))
    return (lots == lots.max(-1, keepdims=True, initial=0)).reshape(shape).astype(np.float64)


def _lone(place: slice) -> Callable[[Generator, Extent, Format], np.ndarray]:
    def draw(rng: Generator, shape: Extent, fmt: Format) -> np.ndarray:
        values = np.zeros(shape)
        values.reshape(-1)[place] = rng.integers(1, 8)
        return values

    return draw


VALUES: dict[str, Callable[[Generator, Extent, Format], np.ndarray]] = {
    "normal": lambda rng, shape, fmt: rng.standard_normal(shape),
    "uniform": lambda rng, shape, fmt: rng.random(shape),
    "small": lambda rng, shape, fmt: 1e-3 * rng.standard_normal(shape),
    "shifted mean": lambda rng, shape, fmt: 100 + rng.standard_normal(shape),
    "wide range": _wide_range,
    "near overflow": _near_overflow,
    "subnormal": _subnormal,
    "constant": lambda rng, shape, fmt: np.full(shape, rng.uniform(0.1, 1)),
    "special values": _special_values,
    "zero rows": _zero_rows,
    # Sums of the rest are exact in any order, so that one lost term shows at any length.
    "integers": lambda rng, shape, fmt: _signs(rng, shape) * rng.integers(1, 3, shape),
    "one hot": _one_hot,
    "first only": _lone(slice(None, 1)),
    "last only": _lone(slice(-1, None)),
}


def _zipf(rng: Generator, shape: Extent, below: int) -> np.ndarray:
    weights = 1 / np.arange(1, below + 1)
    return rng.choice(below, shape, p=weights / weights.sum())


IDS: dict[str, Callable[[Generator, Extent, int], np.ndarray]] = {
    "uniform": lambda rng, shape, below: rng.integers(below, size=shape),
    "even": lambda rng, shape, below: 2 * rng.integers((below + 1) // 2, size=shape),
    "zipf": _zipf,
    "repeated": lambda rng, shape, below: np.full(shape, rng.integers(below)),
    "highest": lambda rng, shape, below: np.full(shape, below - 1),
}


def spelt(name: str) -> str:
    """The one spelling of a name typed in any case, with spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", " ", name.strip().lower())


def distribution_named(argument: str, name: object, choices: Collection[str]) -> str:
    if not (isinstance(name, str) and spelt(name) in choices):
        require_choice(argument, name, choices)
    return spelt(str(name))
