"""Rounding in exact rational arithmetic: slow, and independent of everything under test."""

import math
from fractions import Fraction

from lpexplore.formats import Format

TO_WHOLE = {"rn": round, "rz": math.trunc, "rd": math.floor, "ru": math.ceil}


def rounded(exact: Fraction, number: Format, mode: str = "rn") -> float:
    if exact == 0:
        return 0.0
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, number.min_exponent) - number.mantissa_bits)
    result = TO_WHOLE[mode](exact / step) * step
    if abs(result) <= number.max:
        return float(result)
    overflows = mode in ("rn", "ru" if exact > 0 else "rd")
    return (math.inf if overflows else number.max) * (1 if exact > 0 else -1)
