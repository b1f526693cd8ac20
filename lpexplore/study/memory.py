"""What a point needs in memory, known before anything is allocated."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lpexplore.limits import require_memory
from lpexplore.study.shapes import sized

if TYPE_CHECKING:
    from lpexplore.study.op import Op

# An element in float64 as it is drawn or checked, a temporary beside it, and its stored copies.
_BYTES_PER_ELEMENT = 24


def require_room(op: "Op", params: Mapping[str, Any]) -> None:
    elements = sum(math.prod(sized(shape, params)) for shape in op.input_shapes)
    sizes = ", ".join(f"{name}={params[name]:,}" for name in op.sizes)
    require_memory(elements * _BYTES_PER_ELEMENT, f"{op.name} at {sizes}")
