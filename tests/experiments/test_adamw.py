import numpy as np
import pytest

from lpexplore import ops
from lpexplore.experiments.adamw import blow_up, drift, lost_updates


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_lost_updates_are_those_of_torchs_float32_step_rounded_once(dtype):
    torch = pytest.importorskip("torch")
    grid, narrow = lost_updates(dtype), getattr(torch, dtype)
    weights, grads = torch.tensor(np.random.default_rng(1).standard_normal((2, 20000))).float()
    for (row, column), lost in np.ndenumerate(grid.cells):
        before = (grid.y[row] * weights).to(narrow)
        master = before.float()
        master.grad = grads
        torch.optim.AdamW([master], lr=grid.x[column]).step()
        assert lost == pytest.approx(
            100 * float((master.to(narrow) == before).double().mean()), abs=2
        )


def test_drift_against_the_closed_form():
    means, errors = drift("bf16", lr=1e-3, steps=50, weight=2.0)
    # Under a constant gradient each step is w <- w (1 - lr decay) - lr, whose fixed point is -100.
    exact = 102 * (1 - 1e-5) ** np.arange(1, 51) - 100
    assert means.guides["float64"] == pytest.approx(exact)
    assert means.series["master_copy"] == pytest.approx(exact, abs=1e-5)
    assert means.series["stochastic_rounding"] == pytest.approx(exact, abs=3e-3)
    assert means.series["float32_moments"] == [2.0] * 50
    assert errors.series["float32_moments"] == pytest.approx(2 - exact)


@pytest.mark.parametrize(("steps", "error"), [(0, ValueError), (10**12, MemoryError)])
def test_impossible_runs_are_refused(steps, error):
    with pytest.raises(error, match="steps"):
        drift(steps=steps)


def test_only_float16_moments_blow_up_and_only_for_small_gradients():
    series = dict(blow_up().series)
    ruined = series.pop("float16, narrow_moments")
    assert ruined[0] == 100 and ruined[-1] < 1
    assert not np.any(list(series.values()))


def test_a_larger_eps_is_finite_but_no_cure():
    assert not np.any(list(blow_up(eps=1e-7).series.values()))
    start, grads = np.zeros(1, np.float16), np.full((1, 1), 1e-3, np.float16)
    actual, exact = ops.adamw_trajectory(start, grads, variant="narrow_moments", eps=1e-7)
    assert actual / exact > 1000
