"""A numba type for several numbers held in vector registers, which LLVM maps to whatever the processor has.

Plain loops over lanes are several times slower: the compiler cannot tell that the rows of one array do not overlap, so
it keeps no sum in a register.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.extending import models, overload, register_model

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"lanes{count}")

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.DoubleType(), self.count)

    def spread(self, builder: Any, value: Any) -> Any:
        """A single number is repeated in every lane."""
        if value.type == self.vector:
            return value
        return shuffle(builder, builder.insert_element(self.vector(None), value, _INDEX(0)), [0] * self.count)

    def place(self, context: Any, builder: Any, signature: Any, values: Any, part: int = 0, parts: int = 1) -> Any:
        """Where the lanes are in a C-ordered array of so many parts a row. The arguments start with array and row."""
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        row = context.cast(builder, values[1], signature.args[1], types.intp)
        index = builder.add(builder.mul(row, row.type(parts)), row.type(part))
        return builder.gep(builder.bitcast(data, self.vector.as_pointer()), [index])


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def shuffle(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


def lane_by_lane(build: Callable[..., Any]) -> Callable[..., Any]:
    """The code of an intrinsic whose arguments are lanes or single numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(signature.return_type.spread(builder, value) for value in values))

    return generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        build = lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
        return (left if isinstance(left, Lanes) else right)(left, right), build

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: apply(left, right)  # noqa: PLW0108
        return None

    overload(operation, strict=False)(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
