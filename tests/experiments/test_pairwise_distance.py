import numpy as np
import pytest

from lpexplore import ops
from lpexplore.experiments.pairwise_distance import eps_effects, range_maps


def test_the_composed_map_follows_the_range_of_float16_squares():
    fused, composed = range_maps("fp16")
    assert set(np.ravel(fused.cells)) == {"right", "too far"}
    for (row, column), cell in np.ndenumerate(composed.cells):
        scale, n = composed.y[row], composed.x[column]
        x, y = ops.pairwise_distance.draw(m=8, n=n, scale=scale, dtype="float16")
        with np.errstate(over="ignore"):
            squares = np.square(x - y + np.float16(1e-6))
            totals = squares.sum(axis=-1, dtype=np.float32).astype(np.float16)
        assert (cell in ("infinite", "too far")) == np.isinf(totals).any()
        assert (cell == "zero") == (totals == 0).any()
    assert {"infinite", "zero", "drifts", "right"} <= set(np.ravel(composed.cells))


def test_bfloat16_has_the_range():
    assert {cell for grid in range_maps("bfloat16") for cell in np.ravel(grid.cells)} == {"right"}


def test_only_composed_float16_loses_eps():
    for dtype, variant, _, distance, gradient, absorbed_from in eps_effects(1e-6, 16).rows:
        lost = (dtype, variant) == ("float16", "composed")
        assert (distance, gradient) == pytest.approx((0, 0) if lost else (4e-6, 0.25), rel=0.01)
        if dtype in ("float32", "float16"):
            around = np.array([absorbed_from / 2, absorbed_from], dtype)
            assert (around + 1e-6 == around).tolist() == [False, True]


@pytest.mark.parametrize(("name", "typed"), [("eps", "tiny"), ("n", 0), ("n", 2.5)])
def test_a_bad_control_is_named(name, typed):
    with pytest.raises(ValueError, match=f"^{name} "):
        eps_effects(**{name: typed})


def test_without_eps_there_is_no_gradient():
    assert {figure for row in eps_effects(0.0).rows[1:] for figure in row[2:]} == {0}
