"""Operations on the angles, speeds and powers of machines during a swing."""

from engine.learn.operations import Operation

OPERATIONS: dict[str, Operation] = {}
