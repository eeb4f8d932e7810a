"""A flag by which one thread ends another's computation."""

import numpy as np

from engine.errors import Stopped


class StopFlag:
    """Kernels release the GIL and poll `cell`; Python loops call `check`."""

    def __init__(self) -> None:
        self.cell = np.zeros(1, np.bool_)

    def set(self) -> None:
        self.cell[0] = True

    def check(self) -> None:
        if self.cell[0]:
            raise Stopped
