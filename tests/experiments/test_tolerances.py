import pytest

import lpexplore as lp
from lpexplore.experiments import tolerances

OP = lp.ops.embedding_backward
CASE = {"dtype": "float16", "lookups": 512, "grad": "uniform"}


@pytest.fixture(scope="module")
def suggested():
    return lp.suggest(lambda grad, ids: OP.formula(grad, ids, 17), *OP.draw(**CASE))


def test_real_kernels_pass_by_the_tolerance_given_and_a_fault_never_does(suggested):
    def passes(tolerance):
        variants = ["deterministic", "paired_atomic", "misaligned"]
        return tolerances.real_passes(OP, tolerance, variants, [1, 2], **CASE).column("passes")

    assert passes(suggested) == [2, 0, 0]
    assert passes(suggested.at(1, 1)) == [2, 2, 0]
    assert passes(suggested.at(0, 0)) == [0, 0, 0]


def test_a_loose_limit_misses_zeros_and_a_tight_one_rejects_rounding(suggested):
    grid = tolerances.fates_under_limits(suggested, [1.0, 0.1, 1e-6])
    fates = dict(zip(grid.y, grid.cells, strict=True))
    assert fates["all zeros"] == ["MISSED", "caught", "caught"]
    assert fates["correctly rounded"] == ["passes", "passes", "REJECTED"]
