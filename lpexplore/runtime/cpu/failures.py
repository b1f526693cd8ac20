"""Turns the engine's account of a failed launch into an exception."""

import signal
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lpexplore.runtime.cpu.protocol import Outcome, Reply
from lpexplore.runtime.cpu.translate import unsupported
from lpexplore.runtime.exceptions import Index, KernelError, KernelFault
from lpexplore.runtime.staging import Buffer, Span


@dataclass(frozen=True)
class Failure:
    kernel: str
    reply: Reply
    block_shape: Index = (1, 1, 1)
    buffers: Sequence[Buffer] = ()

    def reported(self) -> Exception:
        detail = self.reply.detail.decode(errors="replace")
        match self.reply.outcome:
            case Outcome.MISALIGNED:
                return self._bad_access("misaligned", detail)
            case Outcome.OUT_OF_BOUNDS:
                return self._bad_access("out-of-bounds", detail)
            case Outcome.OVERRUN:
                return self._fault("out-of-bounds", detail)
            case Outcome.DEADLOCK:
                return self._fault("deadlock", detail)
            case Outcome.TRAP:
                return self._error(detail)
            case Outcome.LOCKSTEP:
                feature = (
                    f"volatile shared memory that relies on warp lockstep (lanes exchange values "
                    f"through {detail} with no __syncwarp() in between)"
                )
                return unsupported(feature, f"kernel {self.kernel}")
        return KernelError(f"kernel {self.kernel} cannot run on cpu: {detail}")

    def crashed(self, status: int) -> Exception:
        if -status in (signal.SIGSEGV, signal.SIGBUS):
            return self._fault("out-of-bounds", "it overran its stack or an array on it")
        if -status == signal.SIGFPE:
            return self._error("integer division by zero")
        return self._error(f"its process ended with status {status}")

    def _place(self) -> tuple[Index, Index]:
        (x, y, z), (width, height, _) = self.reply.block, self.block_shape
        row, column = divmod(self.reply.thread, width)
        return (x, y, z), (column, row % height, row // height)

    def _fault(self, kind: str, detail: str) -> KernelFault:
        return KernelFault(kind, self.kernel, "cpu", *self._place(), detail=detail)

    def _error(self, detail: str) -> KernelError:
        block, thread = self._place()
        return KernelError(f"kernel {self.kernel} on cpu, block {block}, thread {thread}: {detail}")

    def _bad_access(self, kind: str, access: str) -> KernelFault:
        reply = self.reply
        access = f"{reply.size}-byte {access}"
        if reply.buffer >= 0:
            address = self.buffers[reply.buffer].begin + reply.offset
            span = _nearest(self.buffers[reply.buffer].spans, address)
            name, offset, extent = span.name, address - span.first, span.end - span.begin
            target = f"argument {name}"
        elif name := reply.variable.decode():
            offset, extent = reply.offset, reply.extent
            target = name if " " in name else f"shared array {name}"
        else:
            detail = f"{access} at address {reply.offset % 2**64:#x}, which is in no argument"
            return replace(self._fault(kind, detail), size=reply.size)
        detail = f"{access} at byte offset {offset} of {target}, which spans {extent} bytes"
        if kind == "misaligned" and offset % reply.size == 0:
            detail += f" and does not itself start on a multiple of {reply.size}"
        return replace(self._fault(kind, detail), argument=name, offset=offset, size=reply.size)


def _nearest(spans: Sequence[Span], address: int) -> Span:
    return min(spans, key=lambda span: max(span.begin - address, address + 1 - span.end, 0))
