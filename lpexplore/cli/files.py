"""The arrays and the formula that `compare` and `check` are pointed at."""

import inspect
import re
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lpexplore.arrays import load_dump
from lpexplore.formats import as_dtype


class Dumps:
    """Reads FILE or FILE:KEY. `options` are `load`'s keywords, each as VALUE or FILE=VALUE."""

    def __init__(self, arguments: Sequence[str], options: Mapping[str, Sequence[str]]) -> None:
        self._settings: dict[str, dict[str, Any]] = {file: {} for file in ("", *arguments)}
        for name, values in options.items():
            for value in values:
                self._add_setting(name, value)

    def _add_setting(self, name: str, value: str) -> None:
        file, _, text = value.rpartition("=")
        if file not in self._settings:
            files = ", ".join(filter(None, self._settings))
            raise ValueError(f"--{name} {value} names none of the files: {files}")
        setting = _PARSERS[name](text)
        if self._settings[file].setdefault(name, setting) != setting:
            raise ValueError(f"--{name} is given twice; for one file write --{name} FILE={text}")

    def settings(self, argument: str) -> dict[str, Any]:
        return self._settings[""] | self._settings[argument]

    def read(self, argument: str) -> dict[str, np.ndarray]:
        """The arrays by name; a file of one array calls it ""."""
        path, key = _split_key(argument)
        if not path.exists():
            raise ValueError(f"there is no file {path}")
        loaded = load_dump(path, **self.settings(argument))
        arrays = loaded if isinstance(loaded, dict) else {"": loaded}
        if not arrays:
            raise ValueError(f"{path} holds no array")
        if key is None:
            return arrays
        if key not in arrays:
            raise ValueError(f"{path} has no array {key!r}; it holds {_listed(arrays)}")
        return {key: arrays[key]}

    def read_pairs(self, actual: str, expected: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        ours, theirs = self.read(actual), self.read(expected)
        if len(ours) == len(theirs) == 1:
            (one,), (other,) = ours.values(), theirs.values()
            if one.size == other.size and (one.ndim == 1) != (other.ndim == 1):
                raise ValueError(
                    f"{actual} has shape {one.shape} and {expected} has shape {other.shape}; "
                    "raw bytes are flat unless --shape is given"
                )
            return {"": (one, other)}
        if ours.keys() != theirs.keys():
            raise ValueError(
                f"{actual} holds {_listed(ours)} and {expected} holds {_listed(theirs)}; "
                "pick one of each as FILE:KEY"
            )
        return {name: (ours[name], theirs[name]) for name in ours}

    def read_inputs(self, arguments: Sequence[str], formula: Callable[..., Any]) -> list[Any]:
        """A number is a constant. A file of several arrays gives them by the formula's names."""
        signature = inspect.signature(formula)
        inputs: list[Any] = []
        for argument in arguments:
            if (number := _number(argument)) is not None:
                inputs.append(number)
                continue
            arrays = self.read(argument)
            names = list(signature.parameters)[len(inputs) :][: len(arrays)]
            if len(arrays) > 1 and set(names) != arrays.keys():
                raise ValueError(
                    f"{argument} holds {_listed(arrays)}, and the formula takes {signature}; "
                    "give the inputs in order, each as FILE:KEY"
                )
            inputs += arrays.values() if len(arrays) == 1 else map(arrays.get, names)
        try:
            signature.bind(*inputs)
        except TypeError as error:
            raise ValueError(
                f"the formula takes {signature}, given {len(inputs)}: {error}"
            ) from None
        return inputs


def read_formula(argument: str) -> Callable[..., Any]:
    file, _, name = argument.rpartition(":")
    if not file or not name:
        raise ValueError(f"--formula takes FILE.py:NAME, not {argument!r}")
    path = Path(file).expanduser()
    if not path.is_file():
        raise ValueError(f"--formula: there is no file {path}")
    sys.path.insert(0, str(path.resolve().parent))  # as for a script, its neighbours import
    try:
        defined = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise ValueError(f"{path} failed to load: {type(error).__name__}: {error}") from None
    if not callable(defined.get(name)):
        functions = [key for key, value in defined.items() if inspect.isfunction(value)]
        raise ValueError(
            f"{path} has no function {name!r}; it has {', '.join(functions) or 'none'}"
        )
    return defined[name]


def _shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"[,x×\s]+", text.lower().strip("()[] ,"))
    try:
        return tuple(map(int, filter(None, sizes)))
    except ValueError:
        raise ValueError(f"--shape takes sizes such as 17,31, not {text!r}") from None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "dtype": as_dtype,
    "shape": _shape,
    "byteorder": str.lower,
    "order": str.upper,
}


def _split_key(argument: str) -> tuple[Path, str | None]:
    keyed = re.fullmatch(r"(.+?\.(?:npz|safetensors)):(.+)", argument, re.IGNORECASE)
    return Path(keyed[1] if keyed else argument).expanduser(), keyed[2] if keyed else None


def _number(text: str) -> int | float | None:
    if Path(text).exists():
        return None
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return None


def _listed(arrays: dict[str, np.ndarray]) -> str:
    return ", ".join(arrays) or "one array"
