"""Refusals that every layer words alike: unknown choices, and sizes that cannot fit."""

from collections.abc import Collection
from typing import Any

_ALWAYS_FITS = 64 << 20


def require_choice(argument: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {argument} {value!r}; choose from {', '.join(choices)}")


def require_memory(needed_bytes: float, what: str) -> None:
    """Raise MemoryError, with the estimate, before starting work that cannot fit."""
    if needed_bytes <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if needed_bytes > available:
        raise MemoryError(
            f"{what} needs about {needed_bytes / 2**30:,.1f} GiB of memory, "
            f"and {available / 2**30:,.1f} GiB is available"
        )
