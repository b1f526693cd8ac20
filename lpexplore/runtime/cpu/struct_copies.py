"""Adds the one alignment check that clang leaves out: on the copy of a struct, such as a float4.

Before optimisation each such copy is a `memcpy` in LLVM's IR, marked with its type's alignment.
"""

import re

_OPERAND = r"ptr align (\d+) (.+?)"
_COPY = re.compile(rf"^  call void @llvm\.memcpy\S*\({_OPERAND}, {_OPERAND}, i64 ", re.MULTILINE)


def check_struct_copies(ir: str) -> str:
    return _COPY.sub(_with_checks, ir)


def _with_checks(copy: re.Match[str]) -> str:
    to_alignment, to, from_alignment, source = copy.groups()
    return _check(source, from_alignment, 0) + _check(to, to_alignment, 1) + copy[0]


def _check(pointer: str, alignment: str, is_store: int) -> str:
    if not pointer.startswith("%"):  # a constant address, which the compiler itself has aligned
        return ""
    return f"  call void @lpx_check_struct(ptr {pointer}, i32 {alignment}, i32 {is_store})\n"
