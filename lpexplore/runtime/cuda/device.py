"""Whether this machine can run the cuda back end. Asking the driver itself needs no package."""

import ctypes
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from lpexplore.runtime import nvrtc

_DRIVER_LIBRARY = "libcuda.so.1"
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute


class Gpu(NamedTuple):
    name: str
    architecture: str


@cache
def missing() -> str | None:
    """What stands in the way, in words, or None."""
    return missing_gpu() or missing_cupy() or nvrtc.missing()


def missing_gpu() -> str | None:
    return None if gpus() else f"no NVIDIA GPU is visible, or its driver ({_DRIVER_LIBRARY}) is not"


def missing_cupy() -> str | None:
    return None if find_spec("cupy") else f"CuPy is not installed ({nvrtc.HOW_TO_INSTALL})"


@cache
def gpus() -> list[Gpu]:
    """Asked once, since a forked process can no longer talk to the driver."""
    try:
        driver = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return []
    count = ctypes.c_int(0)
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return [_describe(driver, ordinal) for ordinal in range(count.value)]


def _describe(driver: ctypes.CDLL, ordinal: int) -> Gpu:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetName(name, len(name), device)
    driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    return Gpu(name.value.decode(), f"sm_{major.value}{minor.value}")
