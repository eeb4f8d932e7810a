"""A 2 x 2 block in one vector register. Its four numbers go by columns, there and in a row of an array.

Blocks also add, subtract and multiply entry by entry, with the usual operators.
"""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types

from engine.vectors import Lanes, intrinsic, shuffle

_block = Lanes(4)
_INDEX = ir.IntType(32)


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_block.place(context, builder, signature, values), align=8, typ=_block.vector)

    return _block(array, row), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _block.place(context, builder, signature, values), align=8)

    return types.void(array, row, value), generate


@intrinsic
def block_of(typing: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _block.vector(None)
        for lane, value in enumerate(values):
            vector = builder.insert_element(vector, value, _INDEX(lane))
        return vector

    return _block(*[types.float64] * 4), generate


@intrinsic
def entries(typing: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = [builder.extract_element(values[0], _INDEX(lane)) for lane in range(4)]
        return context.make_tuple(builder, signature.return_type, lanes)

    return types.UniTuple(types.float64, 4)(block), generate


@intrinsic
def product(typing: Any, left: Any, right: Any) -> Any:
    """Of the two as matrices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = []
        for inner in range(2):
            column = shuffle(builder, values[0], [2 * inner, 2 * inner + 1] * 2)
            row = shuffle(builder, values[1], [inner, inner, inner + 2, inner + 2])
            terms.append(builder.fmul(column, row, flags=("contract",)))
        return builder.fadd(*terms, flags=("contract",))

    return _block(left, right), generate
