"""Complex numbers in `LANES` vector lanes. A row of an array holds their real parts, and then their imaginary ones."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from engine.vectors import Lanes, intrinsic, lane_by_lane

LANES = 16
_lanes = Lanes(LANES)


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = (_lanes.place(context, builder, signature, values, part, 2) for part in range(2))
        parts = [builder.load(place, align=8, typ=_lanes.vector) for place in places]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_lanes, 2)(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, real: Any, imag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for part, value in enumerate(values[2:]):
            place = _lanes.place(context, builder, signature, values, part, 2)
            builder.store(_lanes.spread(builder, value), place, align=8)

    return types.void(array, row, real, imag), generate


@intrinsic
def root(typing: Any, value: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type, [vector.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64"), [vector])

    return _lanes(value), lane_by_lane(build)


@intrinsic
def if_below(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where value <= limit."""
    build = lane_by_lane(lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered("<=", a, b), c, d))
    return _lanes(value, limit, then, otherwise), build
