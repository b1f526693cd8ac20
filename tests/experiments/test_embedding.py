import pytest

import lpexplore as lp
from lpexplore.experiments import embedding


def test_tables_are_listed_with_their_parities_and_outcomes():
    tables = lp.sweep(
        lp.ops.embedding_backward, variant="misaligned", num_rows=18, width=[31, 32], grad=1.0
    )
    assert embedding.by_element_count(tables).rows == [
        ("(18, 31)", "558 (even)", "31 (odd)", "FAULTS: misaligned"),
        ("(18, 32)", "576 (even)", "32 (even)", "rounding"),
    ]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_lookup_faults_at_the_start_of_its_row(dtype):
    grid = embedding.fault_addresses(4, [1, 5, 6], dtype)
    assert grid.cells == [[None] * 4, [None, 10, None, 30], [None] * 4]


@pytest.mark.parametrize(("dtype", "stall"), [("float16", 2048), ("bfloat16", 256)])
def test_only_the_atomic_sums_stall(dtype, stall):
    series = embedding.sums_of_ones([3, 256, 4096], dtype, "auto").series
    assert series["deterministic"] == [3, 256, 4096]
    assert series["paired_atomic"] == series["misaligned"] == [3, 256, stall]
