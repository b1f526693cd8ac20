import numpy as np
import pytest

from lpexplore import KernelFault
from lpexplore.ops import embedding, embedding_backward
from tests.ops.support import (
    assert_rounded_once,
    assert_same_bits,
    double,
    every_dtype,
    every_pattern,
    every_view,
    narrow_dtypes,
    normal,
    stored,
)

torch = pytest.importorskip("torch")

IDS = np.random.default_rng(0).integers(17, size=(5, 9))
WIDTHS = (1, 2, 3, 31, 32, 301)
fixed_variants = pytest.mark.parametrize("variant", ["deterministic", "paired_atomic"])


def torch_gradient(grad, ids, rows, padding_idx=None):
    table = double(np.zeros((rows, grad.shape[-1])))
    torch.nn.functional.embedding(torch.tensor(ids), table, padding_idx).backward(double(grad))
    return table.grad


def small_integers(shape, dtype):
    return stored(np.random.default_rng(1).integers(-3, 4, shape), dtype)


@every_dtype
@pytest.mark.parametrize("width", WIDTHS)
def test_forward_matches_torch(dtype, width):
    table = normal((17, width), dtype)
    expected = torch.nn.functional.embedding(torch.tensor(IDS), double(table))
    assert_same_bits(embedding(table, IDS), stored(expected.detach(), dtype))


@narrow_dtypes
def test_forward_copies_every_bit_pattern(dtype):
    table = every_pattern(dtype).reshape(256, 256)
    assert_same_bits(embedding(table, np.arange(256)), table)


@pytest.mark.parametrize(("padding_idx", "row"), [(0, 0), (3, 3), (-1, 16), (-17, 0)])
def test_the_padding_row_reads_as_zeros(padding_idx, row):
    table = normal((17, 31), "float16")
    ids = np.arange(17)
    expected = np.where(ids[:, None] == row, np.float16(0), table)
    assert_same_bits(embedding(table, ids, padding_idx), expected)


@every_dtype
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("padding_idx", [None, 3, -1])
def test_backward_matches_torch(dtype, width, padding_idx):
    grad = normal((*IDS.shape, width), dtype)
    result = embedding_backward(grad, IDS, 17, padding_idx)
    assert_rounded_once(result, torch_gradient(grad, IDS, 17, padding_idx), magnitude=4)


@every_dtype
@pytest.mark.parametrize("width", WIDTHS)
def test_the_fixed_atomic_is_right_wherever_sums_are_exact(dtype, width):
    grad = small_integers((*IDS.shape, width), dtype)
    result = embedding_backward(grad, IDS, 17, 3, variant="paired_atomic")
    assert_rounded_once(result, torch_gradient(grad, IDS, 17, 3), magnitude=0)


@narrow_dtypes
@pytest.mark.parametrize("row", [0, 1, 2, 3])
@pytest.mark.parametrize("width", WIDTHS)
def test_the_bug_needs_an_odd_id_and_an_odd_width_of_three_or_more(dtype, width, row):
    grad, ids = small_integers((2, width), dtype), np.array([0, row])
    if width % 2 and width >= 3 and row % 2:
        with pytest.raises(KernelFault) as caught:
            embedding_backward(grad, ids, 4, variant="misaligned")
        assert caught.value.kind == "misaligned"
    else:
        result = embedding_backward(grad, ids, 4, variant="misaligned")
        assert_rounded_once(result, torch_gradient(grad, ids, 4), magnitude=0)


def test_float32_never_takes_the_paired_path():
    grad = small_integers((*IDS.shape, 31), "float32")
    result = embedding_backward(grad, IDS, 17, variant="misaligned")
    assert_rounded_once(result, torch_gradient(grad, IDS, 17), magnitude=0)


@pytest.mark.parametrize(("dtype", "stall"), [("float16", 2048), ("bfloat16", 256)])
def test_atomics_stall_and_the_default_does_not(dtype, stall):
    grad, ids = stored(np.ones((4096, 3)), dtype), np.ones(4096, np.int32)
    assert np.all(embedding_backward(grad, ids, 2, variant="paired_atomic")[1] == stall)
    assert np.all(embedding_backward(grad, ids, 2)[1] == 4096)


@every_view
def test_forward_reads_views(view):
    table = normal((17, 40), "float16")
    assert_same_bits(embedding(view(table), view(IDS)), table[IDS])


@every_view
@fixed_variants
def test_backward_reads_views(view, variant):
    grad, ids = small_integers((45, 40), "float16"), IDS.ravel()
    result = embedding_backward(view(grad), view(ids), 17, variant=variant)
    assert_rounded_once(result, torch_gradient(grad, ids, 17), magnitude=0)


@fixed_variants
@pytest.mark.parametrize(("rows", "width", "ids"), [(4, 3, []), (0, 3, []), (4, 0, [1, 2])])
def test_empty(rows, width, ids, variant):
    table = np.zeros((rows, width), np.float16)
    looked_up = embedding(table, ids)
    assert looked_up.shape == (len(ids), width)
    assert_same_bits(embedding_backward(looked_up, ids, rows, variant=variant), table)


def test_one_id_gives_one_row():
    table = normal((17, 31), "float16")
    assert_same_bits(embedding(table, 5), table[5])
    assert_same_bits(embedding_backward(table[5], 5, 17)[5], table[5])


@pytest.mark.parametrize(
    ("ids", "named", "message"),
    [
        ([0, 17], {}, r"ids holds 17.*\[0, 17\)"),
        ([-1, 0], {}, r"ids holds -1.*\[0, 17\)"),
        (np.array([2**63, 0], np.uint64), {}, r"ids holds 9223372036854775808"),
        ([0.0, 1.0], {}, "ids has dtype float64.*integers"),
        ([0, 1], {"padding_idx": 17}, "padding_idx is 17.*-17 to 16"),
        ([0, 1], {"padding_idx": 0.5}, "padding_idx is 0.5"),
    ],
)
def test_bad_ids_are_refused_both_ways(ids, named, message):
    with pytest.raises(ValueError, match=message):
        embedding(normal((17, 3), "float16"), ids, **named)
    with pytest.raises(ValueError, match=message):
        embedding_backward(normal((2, 3), "float16"), ids, 17, **named)


def test_bad_shapes_are_refused():
    with pytest.raises(ValueError, match=r"table has shape \(3,\)"):
        embedding(normal(3, "float16"), [0])
    with pytest.raises(ValueError, match=r"grad has shape \(2, 3\); it must be \(1, 3\)"):
        embedding_backward(normal((2, 3), "float16"), [0], 17)
    with pytest.raises(ValueError, match="num_rows is -1"):
        embedding_backward(normal((1, 3), "float16"), [0], -1)
    with pytest.raises(MemoryError, match="GiB"):
        embedding_backward(normal((1, 3), "float16"), [0], 10**14)
