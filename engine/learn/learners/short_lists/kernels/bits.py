"""Sets of rows, as one bit for each row in words of 64. LLVM maps the operations to whatever the processor has."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils

from engine.arrays import Array, Bools
from engine.vectors import intrinsic, shuffle

WORD = 64
_BYTE = ir.IntType(8)
_BYTES = ir.VectorType(_BYTE, WORD)
_INT = ir.IntType(32)


def as_bits(marked: Bools) -> Array:
    return np.packbits(np.r_[marked, np.zeros(-len(marked) % WORD, bool)], bitorder="little").view(np.uint64)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of the element of a contiguous array, the first argument, that the second argument numbers."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


def _repeated(builder: Any, value: Any) -> Any:
    return shuffle(builder, builder.insert_element(_BYTES(None), builder.trunc(value, _BYTE), _INT(0)), [0] * WORD)


@intrinsic
def between(typing: Any, column: Any, start: Any, low: Any, high: Any) -> Any:
    """Which of the 64 bytes from `start` on lie from `low` to `high`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(_address(context, builder, signature, values), _BYTES.as_pointer())
        codes = builder.load(place, align=1, typ=_BYTES)
        least, most = (_repeated(builder, value) for value in values[2:])
        within = builder.icmp_unsigned("<=", builder.sub(codes, least), builder.sub(most, least))
        return builder.bitcast(within, ir.IntType(WORD))

    return types.uint64(column, types.int64, types.int64, types.int64), generate


@intrinsic
def count_of(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def lowest_of(typing: Any, word: Any) -> Any:
    """The position of the lowest bit. There must be one."""
    return types.int64(types.uint64), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def prefetch(typing: Any, array: Any, element: Any) -> Any:
    """Asks for an element of a contiguous array to be brought into the cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = builder.bitcast(_address(context, builder, signature, values), _BYTE.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.int64), generate
