"""Compiles the package's own C++ loops for this machine, and loads them."""

import ctypes
from functools import cache
from pathlib import Path

from lpexplore.runtime import toolchain
from lpexplore.runtime.cache import cached


@cache
def load_library(source: Path) -> ctypes.CDLL:
    """Build one freestanding C++17 file, which may include headers from its own folder."""
    compiler = toolchain.compiler()
    flags = ("-O3", "-ffreestanding")
    texts = [path.read_text("utf-8") for path in (source, *sorted(source.parent.glob("*.h*")))]
    library = cached(
        ".so",
        [compiler.identity, *flags, *texts],
        lambda output: compiler.build_library(source, output, flags),
    )
    return ctypes.CDLL(str(library))
