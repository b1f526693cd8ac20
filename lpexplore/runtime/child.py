"""A helper process that stays between launches, and is replaced when one goes wrong."""

import atexit
import os
import select
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

Reply = TypeVar("Reply")

_POLL_MILLISECONDS = 50


class Child:
    """`python ARGUMENTS REQUESTS REPLIES`, where the last two are pipes' file descriptors.

    Nothing is written to its stdin. That closes when this process ends, which is its cue to exit.
    """

    def __init__(self, arguments: Sequence[str], inherited: Sequence[int] = ()) -> None:
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        self.requests = Connection(requests, readable=False)
        self.replies = Connection(replies, writable=False)
        self._replying = select.poll()
        self._replying.register(replies, select.POLLIN)
        try:
            self.process = subprocess.Popen(
                [sys.executable, *arguments, str(their_requests), str(their_replies)],
                stdin=subprocess.PIPE,
                bufsize=0,
                pass_fds=(their_requests, their_replies, *inherited),
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)

    def ask(self, send: Callable[[], object], receive: Callable[[], Reply]) -> Reply | None:
        """Send a request and receive its reply. None means that the child died.

        An interruption kills the child, which is how Ctrl-C ends a kernel that never would.
        """
        reply = None
        try:
            with suppress(EOFError, BrokenPipeError):
                send()
                # A blocking read can sleep through Ctrl-C: NVRTC, for one, makes it restart.
                while not self._replying.poll(_POLL_MILLISECONDS):
                    pass
                reply = receive()
            if not reply:
                self.process.wait()
        finally:
            if not reply:
                self.stop()
        return reply or None

    def disown(self) -> None:
        """Let go of the process without ending it, as a forked copy of its parent must."""
        for pipe in (self.requests, self.replies, self.process.stdin):
            if pipe:
                pipe.close()
        self.process.poll()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.disown()


ChildType = TypeVar("ChildType", bound=Child)


class Keeper(Generic[ChildType]):
    """Starts a child when one is needed, and lends it to one thread at a time."""

    def __init__(self, start: Callable[[], ChildType]) -> None:
        self._start = start
        self._child: ChildType | None = None
        self._lock = threading.Lock()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.stop)

    @contextmanager
    def borrow(self) -> Iterator[ChildType]:
        with self._lock:
            if self._child and self._child.process.poll() is not None:
                self.stop()
            self._child = self._child or self._start()
            yield self._child

    def stop(self) -> None:
        if self._child:
            self._child.stop()
        self._child = None

    def _forget(self) -> None:
        if self._child:
            self._child.disown()
        self._child, self._lock = None, threading.Lock()
