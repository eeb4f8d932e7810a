"""A numba type for `LANES` numbers held in vector registers, which LLVM maps to whatever the processor has.

Plain loops over lanes were four times slower: the compiler cannot tell that the rows of one array do not overlap, so
it keeps no sum in a register.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _vector(builder: Any, value: Any) -> Any:
    """A single number is repeated in every lane."""
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lane_by_lane(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(_vector(builder, value) for value in values))

    return generate


def _halves(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Where a row's real and imaginary lanes are, in a C-ordered array of 2 * LANES columns."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    start = builder.mul(row, row.type(2 * LANES))
    places = (builder.gep(data, [builder.add(start, row.type(offset))]) for offset in (0, LANES))
    return [builder.bitcast(place, _VECTOR.as_pointer()) for place in places]


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [builder.load(place, align=8, typ=_VECTOR) for place in _halves(context, builder, signature, values)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_lanes, 2)(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, real: Any, imag: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for place, value in zip(_halves(context, builder, signature, values), values[2:], strict=True):
            builder.store(_vector(builder, value), place, align=8)

    return types.void(array, row, real, imag), generate


@intrinsic
def root(typing: Any, value: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64"), [vector])

    return _lanes(value), _lane_by_lane(build)


@intrinsic
def if_below(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where value <= limit."""
    build = _lane_by_lane(lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered("<=", a, b), c, d))
    return _lanes(value, limit, then, otherwise), build


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        build = _lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
        return _lanes(left, right), build

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)  # noqa: PLW0108


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
