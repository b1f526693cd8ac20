"""How far a sum may be from its true value, in any order that does not depend on the values.

The proven bound, (n - 1)·u·Σ|x|, hides a dropped term from a few thousand terms on. So a long sum
gets the smaller of that and an estimate with two parts:

noise  Unbiased rounding errors grow as √n·u times the size that partial sums reach.
drift  Adding x to an accumulator with spacing h errs by round(x/h)·h - x, whatever the accumulator
       holds. On constant, sorted or tiny terms these errors do not cancel, so they are measured.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lpexplore.analysis.budget.ball import UNIT, Ball, settled
from lpexplore.formats import FLOAT32, Format

# Yields the terms as (rows, some columns) balls, and can be called again for a second pass.
Pieces = Callable[[], Iterable[Ball]]

PROVEN_UP_TO = 32
_SIGNS_IGNORED_UP_TO = 256  # too few terms to tell a strided pattern of signs from chance
_NOISE_FACTOR = 1.5  # about 6 standard deviations of a sequential sum of like-signed terms
_BINADES = 4
_PROBED_PRODUCTS = 24


class _Excursion:
    """How far the partial sums of each row stray, in contiguous and in strided orders."""

    def __init__(self) -> None:
        self._block_sums: list[np.ndarray] = []
        self._strided: Any = 0.0
        self._four_lanes: Any = 0.0
        self.squares: Any = 0.0

    def add(self, terms: np.ndarray) -> None:
        rows, count = terms.shape
        lanes = min(1024, 1 << max(3, count.bit_length() - 6))
        whole = count - count % lanes
        blocks = terms[:, :whole].reshape(rows, whole // lanes, lanes)
        self._block_sums += [np.einsum("ijk->ij", blocks), terms[:, whole:].sum(1, keepdims=True)]
        squares = np.einsum("ij,ij->i", terms, terms)
        self.squares = self.squares + squares
        lane_sums = np.einsum("ijk->ik", blocks)
        self._four_lanes = self._four_lanes + np.einsum("ijk->ik", lane_sums.reshape(rows, -1, 4))
        lane_sums = np.abs(lane_sums)
        beyond_chance = lane_sums > 4 * np.sqrt(squares / lanes)[:, None]
        self._strided = self._strided + np.einsum("ij,ij->i", lane_sums, beyond_chance)

    def reach(self) -> np.ndarray:
        running = np.concatenate(self._block_sums, axis=1).cumsum(axis=1)
        contiguous = running.max(axis=1, initial=0.0) - running.min(axis=1, initial=0.0)
        return np.maximum(
            contiguous, np.maximum(self._strided, np.abs(self._four_lanes).sum(axis=1))
        )


def total(pieces: Pieces, length: int, accumulator: Format) -> Ball:
    """The sum of each row's `length` terms."""
    value: Any = 0.0
    mass: Any = 0.0
    carried: Any = 0.0
    count: Any = 0  # adding an exact zero rounds nothing
    excursion = _Excursion()
    for terms in pieces():
        value = value + terms.value.sum(axis=1)
        largest = terms.magnitude
        if terms.radius is not None:
            carried = carried + terms.radii.sum(axis=1)
            largest = largest + terms.radius
        mass = mass + largest.sum(axis=1)
        count = count + np.count_nonzero(largest, axis=1)
        if length > _SIGNS_IGNORED_UP_TO:
            excursion.add(terms.value)

    error = _proven(count, mass, accumulator)
    if length > PROVEN_UP_TO:
        reach = (mass + np.abs(value) + carried) / 2  # all the terms of one sign
        if length > _SIGNS_IGNORED_UP_TO:
            reach = np.minimum(
                reach, excursion.reach() + 1.5 * np.sqrt(excursion.squares) + carried
            )
        noise = _NOISE_FACTOR * np.sqrt(count) * accumulator.unit_roundoff * reach
        drift, on_grid = _drift(pieces, accumulator.spacing(reach))
        error = np.fmin(error, np.where(on_grid & (carried == 0), 0.0, noise + drift))
    radius = carried + error + _term_rounding(count, mass, accumulator)
    return settled(value, radius, lambda: carried == np.inf)


def _proven(count: Any, mass: Any, accumulator: Format) -> Any:
    return np.maximum(count - 1, 0) * accumulator.unit_roundoff * mass


def _term_rounding(count: Any, mass: Any, accumulator: Format) -> Any:
    """Each term may be scaled in float32 on its way in, and is rounded to a narrow accumulator."""
    unit = UNIT if accumulator == FLOAT32 else UNIT + accumulator.unit_roundoff
    return unit * mass + np.minimum(mass, count * accumulator.min_subnormal / 2)


def _drift(pieces: Pieces, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The accumulated bias in the top binades, and which rows add up without any rounding."""
    binades = [(0.5**depth, _Excursion()) for depth in range(_BINADES)]
    ties = np.zeros((2, len(spacing)))
    for terms in pieces():
        steps = terms.value * (1 / spacing)[:, None]
        for size, excursion in binades:
            residue = steps - np.rint(steps)
            excursion.add(residue)
            if terms.radius is None and size >= 0.5:  # computed terms seldom tie
                ties += size * _tie_bias(steps, residue)
            steps *= 2
    biases = np.sort([size * excursion.reach() for size, excursion in binades], axis=0)
    # A term is added in one binade only, so the two worst ones cover all of them.
    return spacing * (biases[-2:].sum(axis=0) + np.abs(ties).max(axis=0)), binades[0][
        1
    ].squares == 0


def _tie_bias(steps: np.ndarray, residue: np.ndarray) -> Any:
    """A tie goes by the accumulator's last bit, which ordered terms can steer. Both directions."""
    ties = np.count_nonzero(np.abs(residue) == 0.5, axis=1)
    if ties.max() < 2 * np.sqrt(steps.shape[1]):
        return 0.0
    parities = steps - 2 * np.rint(steps / 2)
    start = np.full((len(steps), 1), 1.5 * 2**23)  # where float32's spacing is 1
    totals = [
        np.concatenate([start, ordered], axis=1, dtype=np.float32).cumsum(axis=1)[:, -1:] - start
        for ordered in (parities, parities[:, ::-1])
    ]
    bias = np.stack(totals)[..., 0] - np.rint(parities).sum(axis=1)
    return np.where(np.abs(bias) > 2 * np.sqrt(ties), bias, 0.0)


def running_total(terms: Ball, accumulator: Format) -> Ball:
    """The cumulative sum along each row. A prefix takes the estimate of the next power of two."""
    length = terms.value.shape[1]
    carried = 0.0 if terms.radius is None else terms.radii.cumsum(axis=1)
    mass = terms.magnitude.cumsum(axis=1) + carried
    count = np.arange(1, length + 1)
    radius = _proven(count, mass, accumulator) + _term_rounding(count, mass, accumulator) + carried
    start = PROVEN_UP_TO
    while start < length:
        stop = min(2 * start, length)
        prefix = terms.moved(lambda array, stop=stop: array[:, :stop])  # type: ignore[misc]
        whole = total(lambda prefix=prefix: [prefix], stop, accumulator)  # type: ignore[misc]
        estimate = np.where(np.isfinite(whole.value), whole.radius, np.inf)
        np.fmin(radius[:, start:stop], estimate[:, None], out=radius[:, start:stop])
        start = stop
    return settled(terms.value.cumsum(axis=1), radius, lambda: carried == np.inf)


def matrix_product(a: Ball, b: Ball, accumulator: Format) -> Ball:
    """`a @ b` without forming the products, save for a few elements that calibrate the estimate."""
    length = a.value.shape[-1]
    value, mass = a.value @ b.value, a.magnitude @ b.magnitude
    carried: Any = 0.0
    if a.radius is not None:
        carried = a.radii @ (b.magnitude + b.spread)
    if b.radius is not None:
        carried = carried + a.magnitude @ b.radii
    mass += carried
    error = _proven(length, mass, accumulator)
    if length > PROVEN_UP_TO:
        reach = np.abs(value) + 2.5 * np.sqrt(np.square(a.value) @ np.square(b.value)) + carried
        noise = _NOISE_FACTOR * np.sqrt(length) * accumulator.unit_roundoff * reach
        error = np.fmin(error, noise * _excess_over(noise, a.value, b.value, accumulator))
    underflow = np.minimum(mass, length * FLOAT32.min_subnormal)
    radius = carried + error + underflow + _term_rounding(length, mass, accumulator)

    def in_doubt() -> np.ndarray:
        return np.isinf(a.radii).any(-1, keepdims=True) | np.isinf(b.radii).any(-2, keepdims=True)

    return settled(value, radius, in_doubt)


def _excess_over(noise: np.ndarray, a: np.ndarray, b: np.ndarray, accumulator: Format) -> float:
    """The largest ratio of the full estimate to `noise`, over elements along the diagonal."""
    *batch, row, column = (
        np.linspace(0, size - 1, _PROBED_PRODUCTS).round().astype(int) for size in noise.shape
    )
    a, b = (np.broadcast_to(m, noise.shape[:-2] + m.shape[-2:]) for m in (a, b))
    products = Ball(a[*batch, row] * b.swapaxes(-1, -2)[*batch, column])
    ratio = total(lambda: [products], a.shape[-1], accumulator).radius / noise[*batch, row, column]
    return float(np.max(ratio, where=np.isfinite(ratio), initial=1.0))


def product(pieces: Pieces, length: int, accumulator: Format) -> Ball:
    value: Any = 1.0
    largest: Any = 1.0
    top_factor: Any = 1.0
    in_doubt: Any = False
    for factors in pieces():
        value = value * factors.value.prod(axis=1)
        largest = largest * (factors.magnitude + factors.spread).prod(axis=1)
        top_factor = np.maximum(top_factor, factors.magnitude.max(axis=1, initial=1.0))
        in_doubt = in_doubt | np.isinf(factors.radii).any(axis=1)
    growth = np.exp(length * np.log1p(accumulator.unit_roundoff))
    underflow = length * accumulator.min_subnormal * top_factor * (largest > 0)
    return settled(value, largest * growth - np.abs(value) + underflow, lambda: in_doubt)


def extreme(pieces: Pieces, sign: int) -> Ball:
    """The maximum of each row (sign 1) or its minimum (sign -1), which round nothing."""
    pick = np.maximum if sign > 0 else np.minimum
    values, far_ends, exact = [], [], True
    for terms in pieces():
        values.append(pick.reduce(terms.value, axis=1))
        if terms.radius is not None:
            exact = False
            far_ends.append(pick.reduce(terms.value + sign * terms.radius, axis=1))
    value = pick.reduce(values)
    if exact:
        return Ball(value)
    far = pick.reduce(far_ends)
    return settled(value, np.abs(far - value), lambda: np.isnan(far) & ~np.isnan(value))
