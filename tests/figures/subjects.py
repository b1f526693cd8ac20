"""A small operator whose variants come out in known ways."""

import numpy as np

import lpexplore as lp


def formula(x, y):
    return x + 0.3 * (y - x)


def sound(x, y):
    return formula(x.astype(np.float32), y.astype(np.float32)).astype(x.dtype)


def stepwise(x, y):
    return x + x.dtype.type(0.3) * (y - x)


def faulting(x, y):
    if x.shape[1] % 2:
        raise lp.KernelFault("misaligned", "blend", "cpu", argument="y", offset=62, size=4)
    return sound(x, y)


def blend(**changes):
    arguments = {
        "variants": {"sound": sound, "stepwise": stepwise, "faulting": faulting},
        "sizes": {"m": 6, "n": 8},
        "name": "blend",
    }
    return lp.Op(sound, formula, "(m,n),(m,n)", **arguments | changes)


def inputs(*shape):
    return np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float16)
