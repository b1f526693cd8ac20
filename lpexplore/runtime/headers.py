"""The standard headers that kernels include. NVRTC has none, so both back ends use these."""

from functools import cache

from lpexplore.bundled import KERNELS

HOST = KERNELS / "host"
PORTABLE = HOST / "portable"

_ALIASES = {
    "stdint.h": "cstdint",
    "inttypes.h": "cstdint",
    "math.h": "cmath",
    "float.h": "cfloat",
    "limits.h": "climits",
    "utility": "algorithm",
    **dict.fromkeys(("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h"), "cuda_version.h"),
}
# What device code can use from these is built into the compiler, or into the shim.
_BUILT_IN = (
    *("device_launch_parameters.h", "device_functions.h", "stddef.h", "stdbool.h"),
    *("stdio.h", "cstdio", "stdlib.h", "cstdlib", "string.h", "cstring", "assert.h", "cassert"),
)


def forwarding_headers() -> dict[str, str]:
    """The text of each header that only stands for another, by name."""
    targets = _ALIASES | dict.fromkeys(_BUILT_IN, "cstddef")
    return {name: f"#include <{target}>\n" for name, target in targets.items()}


@cache
def texts(folder: str) -> tuple[str, ...]:
    """The contents of one folder under kernels/host, for a cache key."""
    return tuple(path.read_text("utf-8") for path in sorted((HOST / folder).iterdir()))
