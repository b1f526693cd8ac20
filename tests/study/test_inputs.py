import numpy as np
import pytest

import lpexplore as lp
from lpexplore.formats import FORMATS
from lpexplore.study.distributions import IDS, VALUES
from tests.study.operators import ADD, SCATTER, add, add_formula

PROMISES = {
    "normal": lambda x, fmt: abs(x.mean()) < 0.1 and 0.9 < x.std() < 1.1,
    "uniform": lambda x, fmt: x.min() >= 0 and x.max() <= 1 and x.std() > 0.25,
    "small": lambda x, fmt: np.abs(x).max() < 0.01,
    "shifted mean": lambda x, fmt: x.mean() > 10 * x.std(),
    "wide range": lambda x, fmt: np.abs(x).max() > 1000 * np.abs(x).min() > 0,
    "near overflow": lambda x, fmt: np.isfinite(x).all() and np.abs(x).min() >= fmt.max / 4,
    "subnormal": lambda x, fmt: x.all() and np.abs(x).max() < fmt.min_normal,
    "constant": lambda x, fmt: x.min() == x.max() > 0,
    "special values": lambda x, fmt: (
        np.isnan(x).any()
        and np.isinf(x).any() == fmt.has_infinity
        and np.signbit(x[x == 0]).any()
        and {fmt.max, fmt.min_subnormal} <= set(x.flat)
    ),
    "zero rows": lambda x, fmt: not x[0].any() and x[1].any(),
    "integers": lambda x, fmt: set(x.flat) == {-2, -1, 1, 2},
    "one hot": lambda x, fmt: (np.count_nonzero(x, -1) == 1).all(),
    "first only": lambda x, fmt: np.flatnonzero(x).tolist() == [0],
    "last only": lambda x, fmt: np.flatnonzero(x).tolist() == [x.size - 1],
}


def described(**inputs):
    return lp.Op(add, add_formula, "(n),(n)", inputs=inputs)


@pytest.mark.parametrize("name", VALUES)
def test_each_distribution_is_what_its_name_says_in_every_format(name):
    for fmt in FORMATS.values():
        x, _ = ADD.draw(distribution=name, dtype=fmt.name)
        assert x.dtype == fmt.dtype
        assert PROMISES[name](x.astype(np.float64), fmt), fmt.name


@pytest.mark.parametrize("name", VALUES)
def test_each_distribution_can_be_empty_or_0d(name):
    op = lp.Op(add, add_formula, "(m,n),()")
    for m, n in [(0, 3), (3, 0)]:
        inputs = op.draw(distribution=name, m=m, n=n, layout="strided")
        assert [x.shape for x in inputs] == [(m, n), ()]


@pytest.mark.parametrize("spelling", ["shifted mean", "shifted-mean", "Shifted_Mean"])
def test_names_take_any_separator(spelling):
    assert ADD.run(distribution=spelling).params["distribution"] == "shifted mean"


def test_inputs_follow_the_seed_and_nothing_unrelated():
    x, y = ADD.draw(seed=1)
    assert not np.array_equal(x, y)
    assert not np.array_equal(x, ADD.draw(seed=2)[0])
    assert np.array_equal(y, ADD.draw(seed=1, x="uniform", contract="narrow", layout="offset")[1])


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("rows", [1, 2, 9])
def test_ids_stay_in_range(name, rows):
    _, ids = SCATTER.draw(ids=name, rows=rows)
    assert ids.dtype == np.int64
    assert 0 <= ids.min() <= ids.max() < rows


def test_id_distributions():
    def counts(**axes):
        return np.bincount(SCATTER.draw(n=9000, **axes)[1], minlength=9)

    assert counts().min() > 850
    assert np.flatnonzero(counts(ids="even")).tolist() == [0, 2, 4, 6, 8]
    assert counts(ids="repeated").max() == 9000
    zipf = counts(distribution="zipf")
    assert zipf[0] / zipf[3] == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("given", ["fp32", np.float32, np.dtype("f4"), lp.Input(dtype="float32")])
def test_an_input_can_keep_its_own_dtype(given):
    assert [x.dtype.name for x in described(y=given).draw(dtype="bf16")] == ["bfloat16", "float32"]


def test_inputs_go_by_position_too():
    for inputs in ({1: bool}, [None, "bool"]):
        mask = lp.Op(add, add_formula, "(n),(n)", inputs=inputs).draw()[1]
        assert mask.dtype == bool
        assert set(mask.tolist()) == {False, True}


def test_an_input_with_its_own_draw_ignores_the_sweeps():
    op = described(y=lambda rng, shape: rng.uniform(1, 2, shape))
    x, y = op.draw(dtype="bf16", distribution="constant", scale=-100)
    assert y.dtype.name == "bfloat16"
    assert x.max() <= -10 < 1 <= y.min() < y.max() <= 2
    assert op.draw(y=0.5, scale=100)[1].max() == 0.5


def test_a_generator_may_ask_for_dimensions_and_give_integers():
    _, y = described(y=lambda rng, shape, n: rng.permutation(n)).draw(n=5)
    assert y.dtype.kind == "i"
    assert sorted(y) == [0, 1, 2, 3, 4]


def test_a_faulty_generator_is_told_what_it_should_be():
    with pytest.raises(TypeError, match=r"takes \(rng, shape\)"):
        described(y=lambda shape: np.ones(shape)).draw()
    with pytest.raises(ValueError, match=r"asked for shape \(5,\) and gave \(2,\)"):
        described(y=lambda rng, shape: np.ones(2)).draw(n=5)


@pytest.mark.parametrize(
    ("layout", "strides", "misalignment"),
    [("transposed", (2, 6), 0), ("strided", (20, 4), 0), ("offset", (10, 2), 2)],
)
def test_layouts_move_the_same_values(layout, strides, misalignment):
    x, y = ADD.draw(m=3, n=5, layout=f"{layout} y")
    assert (x.strides, y.strides, y.ctypes.data % 4) == ((10, 2), strides, misalignment)
    assert np.array_equal(y, ADD.draw(m=3, n=5)[1])
