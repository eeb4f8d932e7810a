"""Complex arithmetic with both parts of a number in one vector register, which numba does not do by itself."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types

from engine.vectors import Lanes, intrinsic

_PARTS = Lanes(2)
_PAIR = _PARTS.vector
_FUSED = ("contract",)


def _pair(builder: Any, number: Any, first: int, second: int) -> Any:
    """Two of a complex number's parts, of which 0 is the real one."""
    pair = _PAIR(None)
    for lane, part in enumerate((first, second)):
        pair = builder.insert_element(pair, builder.extract_value(number, part), ir.IntType(32)(lane))
    return pair


@intrinsic
def subtract_product(typing: Any, array: Any, index: Any, left: Any, right: Any) -> Any:
    """array[index] -= left * right, in a contiguous complex array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _PARTS.place(context, builder, signature, values)
        a, b = values[2:]
        straight = builder.fmul(_pair(builder, a, 0, 0), _pair(builder, b, 0, 1), flags=_FUSED)
        signed = builder.fmul(_pair(builder, a, 1, 1), _PAIR([-1.0, 1.0]))
        crossed = builder.fmul(signed, _pair(builder, b, 1, 0), flags=_FUSED)
        left_over = builder.fsub(builder.load(place, align=8, typ=_PAIR), straight, flags=_FUSED)
        builder.store(builder.fsub(left_over, crossed, flags=_FUSED), place, align=8)

    return types.void(array, index, left, right), generate
