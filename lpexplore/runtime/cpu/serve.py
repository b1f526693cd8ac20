"""The worker's main program: `serve.py ENGINE MEMORY REQUESTS REPLIES`. It loads no packages."""

import _thread
import ctypes
import os
import resource
import sys


def exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _thread.start_new_thread(exit_with_parent, ())
    # Kernels find the maths functions and the engine among the global symbols.
    ctypes.CDLL("libm.dylib" if sys.platform == "darwin" else "libm.so.6", ctypes.RTLD_GLOBAL)
    ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL).lpx_serve(*map(int, sys.argv[2:]))
