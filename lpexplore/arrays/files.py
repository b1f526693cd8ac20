"""Arrays from .npy, .npz, .safetensors and raw files, memory-mapped where they can be."""

import math
import os
import struct
import sys
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lpexplore.arrays.carriers import can_be_read_as, may_carry_floats, resolve_dtype
from lpexplore.arrays.headers import NPY_MAGIC, Stored, read_npy_header, read_safetensors_header
from lpexplore.formats import as_dtype
from lpexplore.limits import require_choice, require_memory

Loaded = np.ndarray | dict[str, np.ndarray]
Shape = int | Sequence[int]

_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".pdparams", ".pdtensor", ".joblib")
_TEXTS = (".csv", ".tsv", ".txt", ".json")
_ZIP_MEMBER_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extras


def load(
    path: str | os.PathLike[str],
    dtype: Any = None,
    *,
    shape: Shape | None = None,
    byteorder: str = "little",
    order: str = "C",
) -> Loaded:
    """A read-only array, or a dict of them for .npz and .safetensors.

    `dtype` says what void or integer data holds; nothing is converted. For a file of several
    arrays it may be a dict by name. Any other kind of file is raw bytes: it needs `dtype`, and is
    flat without `shape`. `byteorder` ("little", "big") and `order` ("C", "F") apply where the
    file does not give them.
    """
    loaded = load_dump(path, dtype, shape=shape, byteorder=byteorder, order=order)
    if isinstance(loaded, dict):
        return loaded
    if shape is not None and loaded.shape != _fit_shape(shape, loaded.size):
        raise ValueError(f"{path} has shape {loaded.shape}, not the shape {shape} that was given")
    if dtype is None or loaded.dtype.name == (named := as_dtype(dtype)).name:
        return loaded
    if can_be_read_as(loaded.dtype, named):
        return loaded.view(resolve_dtype(loaded.dtype, named, str(path)))
    raise ValueError(
        f"{path} holds {loaded.dtype.name}, not the dtype {named.name} that was given: "
        "load converts nothing, round_to does"
    )


def load_dump(
    path: str | os.PathLike[str],
    dtype: Any = None,
    *,
    shape: Shape | None = None,
    byteorder: str = "little",
    order: str = "C",
) -> Loaded:
    """As `load`, for options that serve several files: what a file says of itself comes first."""
    require_choice("byteorder", byteorder, ("little", "big"))
    require_choice("order", order, ("C", "F"))
    path = Path(path).expanduser()
    content = _map(path)
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise ValueError(f"{path} is a pickle, which can run code: save .safetensors or .npy")
    if suffix in _TEXTS:
        raise ValueError(
            f"{path} is named as text, whose characters would be misread as raw values: "
            "save .npy or .safetensors, or rename it to .bin if it does hold raw bytes"
        )
    if suffix in (".npz", ".safetensors"):
        members = (_npz_members if suffix == ".npz" else _safetensors_members)(path, content)
        by_name = dtype if isinstance(dtype, Mapping) else dict.fromkeys(members, dtype)
        for name in by_name:
            require_choice(f"array of {path}", name, members)
        return {
            name: _view(data, stored, by_name.get(name), byteorder, f"{name!r} in {path}")
            for name, (data, stored) in members.items()
        }
    if suffix == ".npy" or content[: len(NPY_MAGIC)].tobytes() == NPY_MAGIC:
        with path.open("rb") as file:
            stored = read_npy_header(file, str(path))
    else:
        stored = replace(_raw_layout(path, content.size, dtype, shape), fortran_order=order == "F")
    return _view(content, stored, dtype, byteorder, str(path))


def _map(path: Path) -> np.ndarray:
    """One mapping serves all the arrays of a file, since each mapping keeps a file open."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    if path.stat().st_size == 0:
        return np.frombuffer(b"", np.uint8)
    return np.memmap(path, np.uint8, "r")


def _view(content: np.ndarray, stored: Stored, dtype: Any, byteorder: str, what: str) -> np.ndarray:
    stored.require_within(content.size, what)
    held = stored.dtype
    named = None if dtype is None else as_dtype(dtype)
    if may_carry_floats(held) and (not stored.trusted or can_be_read_as(held, named)):
        held = resolve_dtype(held, named, what)
    data = content[stored.offset : stored.end]
    if held.itemsize > 1 and (stored.byteorder or byteorder) != sys.byteorder:
        if held.kind == "V":  # older ml_dtypes misreads bfloat16 in the other byte order
            require_memory(data.size, f"{what} in this machine's byte order")
            data = np.asarray(data).view(np.uint16).byteswap()
        else:
            held = held.newbyteorder()
    array = data.view(held)
    return array.reshape(stored.shape, order="F" if stored.fortran_order else "C")


def _raw_layout(path: Path, size: int, dtype: Any, shape: Shape | None) -> Stored:
    if dtype is None:
        raise ValueError(
            f"{path} is not a .npy, .npz or .safetensors file: to read it as raw bytes, pass dtype "
            "and shape (--dtype, --shape). A pickle is never loaded"
        )
    held = as_dtype(dtype)
    count, left_over = divmod(size, held.itemsize)
    sizes = _fit_shape(-1 if shape is None else shape, count)
    if left_over or math.prod(sizes) != count:
        wanted = "a whole number of values" if shape is None else f"shape {shape}"
        raise ValueError(
            f"{path} holds {size:,} bytes, which is not {wanted} of {held.name}: "
            "it is cut off, or the shape or dtype is wrong"
        )
    return Stored(held, sizes, offset=0, byteorder=None)


def _fit_shape(shape: Shape, count: int) -> tuple[int, ...]:
    """`shape` as a tuple, with a -1 replaced by what `count` elements leave for it."""
    sizes = np.atleast_1d(shape).tolist()
    if not all(type(size) is int and size >= -1 for size in sizes) or sizes.count(-1) > 1:
        raise ValueError(f"shape must be whole sizes, of which one may be -1, not {shape!r}")
    return tuple(count // max(-math.prod(sizes), 1) if size == -1 else size for size in sizes)


def _safetensors_members(path: Path, content: np.ndarray) -> dict[str, tuple[np.ndarray, Stored]]:
    with path.open("rb") as file:
        tensors = read_safetensors_header(file, str(path))
    return {name: (content, stored) for name, stored in tensors.items()}


def _npz_members(path: Path, content: np.ndarray) -> dict[str, tuple[np.ndarray, Stored]]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                member.filename.removesuffix(".npy"): _npz_member(archive, member, content)
                for member in archive.infolist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise ValueError(f"{path} is cut off, damaged or not an .npz file: {error}") from error


def _npz_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, content: np.ndarray
) -> tuple[np.ndarray, Stored]:
    what = f"{member.filename!r} in {archive.filename}"
    with archive.open(member) as file:
        stored = read_npy_header(file, what)
        stored.require_within(member.file_size, what)
        if member.compress_type != zipfile.ZIP_STORED:
            require_memory(2 * stored.end, f"{what}, uncompressed,")
            data = file.read(stored.end - stored.offset)
            return np.frombuffer(data, np.uint8), replace(stored, offset=0)
    lengths = _ZIP_MEMBER_HEADER.unpack_from(content.data, member.header_offset)
    start = member.header_offset + _ZIP_MEMBER_HEADER.size + sum(lengths)
    return content[start : start + member.file_size], stored
