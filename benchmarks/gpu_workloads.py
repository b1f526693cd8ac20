"""The same work for a built-in operator and for torch, on the same memory."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import lpexplore as lp

LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")


class Work(NamedTuple):
    """`bytes_moved` is for one element, and is given where bandwidth has a target."""

    name: str
    ours: Callable[..., Any]
    arguments: tuple[Any, ...]
    bytes_moved: int | None = None


def workloads(module: ModuleType, shape: tuple[int, ...], dtype: str) -> Iterator[Work]:
    """On arrays of `module`, which is CuPy or NumPy."""
    rng = module.random.default_rng(0)
    x, y, grad, m, v = (
        rng.random(shape, dtype=np.float32).astype(each) for each in [dtype] * 3 + ["float32"] * 2
    )
    table, upstream = x.reshape(-1, shape[-1]), grad.reshape(-1, shape[-1])
    ids = rng.integers(0, len(table), len(table))
    size = x.itemsize

    def work(name: str, *arguments: Any, moves: int | None = None) -> Work:
        return Work(name, getattr(lp.ops, name), arguments, moves)

    yield from (work(name, x, y, moves=2 * size + 1) for name in LOGICAL[:3])
    yield work("logical_not", x, moves=size + 1)
    yield work("lerp", x, y, 0.3, moves=3 * size)
    yield work("lerp_backward", grad, x, y, 0.3, moves=5 * size)
    yield work("mean", x, moves=size)
    yield Work("mean over axis 0", lp.ops.mean, (x, 0), size)
    yield work("mean_backward", module.ones((), dtype), x, moves=size)
    yield work("pairwise_distance", x, y)
    yield work("pairwise_distance_backward", grad[..., 0].copy(), x, y)
    yield work("embedding", table, ids)
    yield work("embedding_backward", upstream, ids, len(table))
    yield work("adamw", x, grad, m, v, 1, moves=3 * size + 16)
    yield Work("compare", lp.compare, (x, x.astype(np.float64)), size + 8)


def with_torch(work: Work) -> Callable[[], Any]:
    """A call that does the same in torch. A backward pass is timed without its forward pass."""
    import torch

    args = [torch.from_dlpack(a) if hasattr(a, "shape") else a for a in work.arguments]

    def backward(forward: Callable[..., Any], grad: Any, *inputs: Any) -> Callable[[], Any]:
        leaves = [torch.as_tensor(x, dtype=grad.dtype, device=grad.device) for x in inputs]
        leaves = [leaf.detach().requires_grad_() for leaf in leaves]
        result = forward(*leaves)
        return lambda: [
            each.contiguous()
            for each in torch.autograd.grad(result, leaves, grad, retain_graph=True)
        ]

    match work.name:
        case "lerp_backward" | "mean_backward" | "pairwise_distance_backward":
            return backward(getattr(torch, work.name.removesuffix("_backward")), *args)
        case "mean over axis 0":
            return lambda: torch.mean(*args)
        case "embedding_backward":
            return lambda: torch.ops.aten.embedding_dense_backward(*args, -1, False)
        case "adamw":
            # Its moments have the parameter's dtype, so in 16 bits it moves fewer bytes than ours.
            param = args[0].clone().requires_grad_()
            param.grad = args[1]
            return torch.optim.AdamW([param], fused=True).step
        case "compare":
            return lambda: torch.testing.assert_close(*args, check_dtype=False)
    function = getattr(torch, work.name)
    return lambda: function(*args)
