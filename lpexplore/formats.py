"""Number formats as data, and the names that users call them by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Format:
    """A binary floating-point format with a sign bit and subnormals."""

    name: str
    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True

    @cached_property
    def dtype(self) -> np.dtype:
        return np.dtype(getattr(ml_dtypes, self.name, self.name))

    @cached_property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.mantissa_bits

    @cached_property
    def bits_dtype(self) -> np.dtype:
        """The unsigned integer type that holds one value's bits."""
        return np.dtype(f"uint{self.bits}")

    @cached_property
    def min_exponent(self) -> int:
        return 2 - 2 ** (self.exponent_bits - 1)

    @cached_property
    def max_exponent(self) -> int:
        return 2 ** (self.exponent_bits - 1) - self.has_infinity

    @cached_property
    def max(self) -> float:
        # Without infinities the top binade holds numbers, and only its last pattern is NaN.
        missing_steps = 1 if self.has_infinity else 2
        return (2 - missing_steps * 2.0**-self.mantissa_bits) * 2.0**self.max_exponent

    @cached_property
    def min_normal(self) -> float:
        return 2.0**self.min_exponent

    @cached_property
    def min_subnormal(self) -> float:
        return 2.0 ** (self.min_exponent - self.mantissa_bits)

    @cached_property
    def unit_roundoff(self) -> float:
        """The largest relative error of rounding a normal value to nearest."""
        return 2.0 ** -(self.mantissa_bits + 1)

    def spacing(self, values: Any) -> np.ndarray:
        """One ULP at each value. Beyond the largest number it stays that of the top binade."""
        magnitude = np.fmin(np.abs(np.asarray(values, np.float64)), self.max)
        _, exponent = np.frexp(np.maximum(magnitude, self.min_normal))
        return np.ldexp(1.0, exponent - 1 - self.mantissa_bits)


FLOAT64 = Format("float64", 11, 52)
FLOAT32 = Format("float32", 8, 23)
FLOAT16 = Format("float16", 5, 10)
BFLOAT16 = Format("bfloat16", 8, 7)
FLOAT8_E4M3FN = Format("float8_e4m3fn", 4, 3, has_infinity=False)
FLOAT8_E5M2 = Format("float8_e5m2", 5, 2)

# The formats under study. float64 is the reference that they are measured against.
FORMATS = {f.name: f for f in (FLOAT32, FLOAT16, BFLOAT16, FLOAT8_E4M3FN, FLOAT8_E5M2)}

_BY_DTYPE = {f.dtype: f for f in (FLOAT64, *FORMATS.values())}
_SHORT_NAMES = {
    FLOAT64: ("fp64", "f64", "double"),
    FLOAT32: ("fp32", "f32", "float", "single"),
    FLOAT16: ("fp16", "f16", "half"),
    BFLOAT16: ("bf16",),
    FLOAT8_E4M3FN: ("e4m3", "e4m3fn", "fp8_e4m3", "fp8_e4m3fn", "f8_e4m3", "fp8e4m3"),
    FLOAT8_E5M2: ("e5m2", "fp8_e5m2", "f8_e5m2", "fp8e5m2"),
}
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_BY_NAME = {name: np.dtype(name) for name in ("bool", *_INTEGERS)} | {
    name: f.dtype for f, short in _SHORT_NAMES.items() for name in (f.name, *short)
}


def as_dtype(dtype: Any) -> np.dtype:
    """The NumPy dtype for a name or any framework's dtype: a float format, an integer or bool."""
    if isinstance(dtype, Format):
        return dtype.dtype
    if isinstance(dtype, np.dtype | type):
        name = np.dtype(dtype).name
    else:  # torch and Paddle dtypes print as "torch.bfloat16" and "paddle.bfloat16"
        name = str(dtype).strip().lower().rpartition(".")[2].replace("-", "_")
    if name not in _BY_NAME:
        raise ValueError(f"unknown dtype {dtype!r}; choose from {', '.join(FORMATS)}")
    return _BY_NAME[name]


def is_floating(dtype: np.dtype) -> bool:
    """NumPy does not count bfloat16 and fp8 as floating; this does."""
    return dtype in _BY_DTYPE


def format_of(dtype: Any) -> Format:
    """The format of a floating dtype, given in any form that `as_dtype` takes."""
    if isinstance(dtype, np.dtype) and dtype in _BY_DTYPE:
        return _BY_DTYPE[dtype]
    resolved = as_dtype(dtype)
    if resolved not in _BY_DTYPE:
        raise ValueError(
            f"dtype {resolved.name} is not a floating format; choose from {', '.join(FORMATS)}"
        )
    return _BY_DTYPE[resolved]
