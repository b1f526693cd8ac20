"""The ways in which building or launching a kernel fails."""

from dataclasses import astuple, dataclass
from typing import Any

Index = tuple[int, int, int]


class BackendUnavailable(RuntimeError):
    """A back end lacks its compiler, library or device. The message says how to get it."""


class CompileError(ValueError):
    """The source does not compile, or uses what the back end does not support."""


@dataclass(eq=False)
class KernelFault(RuntimeError):
    """A kernel did what a GPU faults or hangs on.

    `kind` is "misaligned", "out-of-bounds" or "deadlock". The access was of `size` bytes, at
    `offset` bytes from the start of the parameter called `argument`. What a back end cannot
    know is None.
    """

    kind: str
    kernel: str
    backend: str
    detail: str
    block: Index | None = None
    thread: Index | None = None
    argument: str | None = None
    offset: int | None = None
    size: int | None = None

    def __str__(self) -> str:
        place = f", block {self.block}, thread {self.thread}" if self.block else ""
        return f"{self.kind} in kernel {self.kernel}{place}: {self.detail} [{self.backend}]"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), astuple(self)
