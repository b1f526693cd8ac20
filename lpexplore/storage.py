"""What every stored file shares: strict JSON, a format version and atomic writes."""

import dataclasses
import math
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lpexplore.formats import is_floating


def plain(value: Any) -> Any:
    """`value` as strict JSON data. NaN and infinities become strings that `float` reads back."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain((value.astype(np.float64) if is_floating(value.dtype) else value).tolist())
    if hasattr(value, "to_record"):
        return value.to_record()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


def header(format_name: str, version: int) -> dict[str, Any]:
    return {"format": f"lpexplore-{format_name}", "version": version}


def require_header(document: Any, format_name: str, version: int, source: object) -> None:
    """Refuse a document of another format, or one written by a later release."""
    if not isinstance(document, dict) or document.get("format") != f"lpexplore-{format_name}":
        raise ValueError(f"{source} is not an lpexplore {format_name} file")
    if document.get("version") not in range(1, version + 1):
        raise ValueError(
            f"{source} has format version {document.get('version')!r}, and this release reads up "
            f"to {version}: upgrade lpexplore"
        )


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
