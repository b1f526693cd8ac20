"""Whether this machine can run the cuda back end. Asking the driver itself needs no package."""

import ctypes
from functools import cache
from importlib.util import find_spec

from lpexplore.runtime import nvrtc

_DRIVER_LIBRARY = "libcuda.so.1"
_COMPUTE_CAPABILITY_MAJOR, _COMPUTE_CAPABILITY_MINOR = 75, 76  # CUdevice_attribute


@cache
def missing() -> str | None:
    """What stands in the way, in words, or None."""
    return missing_gpu() or missing_cupy() or nvrtc.missing()


def missing_cupy() -> str | None:
    return None if find_spec("cupy") else f"CuPy is not installed ({nvrtc.HOW_TO_INSTALL})"


def missing_gpu() -> str | None:
    try:
        driver = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return f"there is no NVIDIA GPU, or no driver for it ({_DRIVER_LIBRARY})"
    count = ctypes.c_int()
    if (status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))) or not count:
        return f"the NVIDIA driver finds no usable GPU (CUDA error {status})"
    return None


def name() -> str:
    text = ctypes.create_string_buffer(256)
    ctypes.CDLL(_DRIVER_LIBRARY).cuDeviceGetName(text, len(text), 0)
    return text.value.decode()


@cache
def architecture(device: int) -> str:
    driver, major, minor = ctypes.CDLL(_DRIVER_LIBRARY), ctypes.c_int(), ctypes.c_int()
    driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, device)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), _COMPUTE_CAPABILITY_MINOR, device)
    return f"sm_{major.value}{minor.value}"
