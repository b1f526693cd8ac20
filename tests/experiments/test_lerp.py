import numpy as np
import pytest

import lpexplore as lp
from lpexplore.experiments import lerp

SETTING = {"n": 2000, "seed": 1, "backend": "auto"}


def by_variant(grid):
    return {variant: cell for variant, (cell,) in zip(grid.y, grid.cells, strict=True)}


@pytest.mark.parametrize(
    ("dtype", "variant"), [("float16", "all_narrow"), ("float32", "one_branch")]
)
def test_endpoint_misses_match_numpy_arithmetic(dtype, variant):
    x, y, _ = lp.ops.lerp.draw(dtype=dtype, **SETTING)
    misses = by_variant(lerp.endpoint_misses(1, [dtype], **SETTING))
    assert misses[variant] == pytest.approx(100 * np.mean(x + (y - x) != y))
    assert misses[variant] > misses["two_branch"] == 0
    assert set(by_variant(lerp.endpoint_misses(0, [dtype], **SETTING)).values()) == {0}


def test_a_step_back_just_beside_one_half_is_noticed(monkeypatch):
    def stumbling(x, y, weight):
        return lp.ops.lerp(x, y, 0.25 if 0.5 < weight < 0.5001 else weight)

    op = lp.ops.lerp.replace(variants={"two_branch": lp.ops.lerp.fn, "stumbling": stumbling})
    monkeypatch.setattr(lerp, "lerp", op)
    reversals = by_variant(lerp.reversals(["float32"], **SETTING))
    assert reversals == {"two_branch": 0, "stumbling": 100}


def test_cancellation_magnifies_only_16_bit_steps():
    curves = lerp.cancellation("float16", **SETTING)
    assert max(curves.series["two_branch"]) < 0.6
    for factor, error in zip(curves.x, curves.series["all_narrow"], strict=True):
        assert factor / 4 < error < 8 * factor


def test_a_case_that_reaches_no_new_kernel_names_the_one_that_it_repeats():
    cases = ["(6),(6),()", "(2,3),(2,3),(3)", "(2,3),(2,3),(1)", "(3),(2,3),()"]
    paths = lerp.kernel_paths(cases, "float16", "auto")
    assert paths.column("path") == ["new", "new", "repeats case 1", "new"]
    assert paths.column("kernel")[-1] == "lerp_broadcast_inputs"
