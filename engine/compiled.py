"""The decorator that compiles a kernel."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])

# Products and sums may be fused. NaN and infinity keep their meaning: they mark missing values and limits.
FAST_MATH = {"contract", "nsz"}


def cache_root() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_path("gridlore"))


@cache
def _cache_folder(package: Path) -> str:
    # numba does not notice a changed callee in another file, so the folder is keyed on the whole package.
    shared = [Path(__file__), Path(__file__).with_name("vectors.py")]
    sources = b"".join(path.read_bytes() for path in [*shared, *sorted(package.glob("*.py"))])
    return str(cache_root() / f"{package.name}-{hashlib.sha256(sources).hexdigest()[:16]}")


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL and cache on disk. A kernel calls only kernels of its own package."""
    return _compile(function, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and so counts no references.

    Counting those of a large tuple's arrays at each call costs as much as the sums of a small grid.
    """
    return _compile(function, _nrt=False)


def _compile(function: Function, **options: bool) -> Function:
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        options |= {"cache": True, "nogil": True, "no_cfunc_wrapper": True}
        return cast(Function, numba.njit(error_model="numpy", fastmath=FAST_MATH, **options)(function))
    finally:
        numba.config.CACHE_DIR = configured
