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
    sources = b"".join(path.read_bytes() for path in [Path(__file__), *sorted(package.glob("*.py"))])
    return str(cache_root() / f"{package.name}-{hashlib.sha256(sources).hexdigest()[:16]}")


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL and cache on disk. A kernel calls only kernels of its own package."""
    configured = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(inspect.getfile(function)).parent)
    try:
        compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=FAST_MATH, no_cfunc_wrapper=True)
        return cast(Function, compile_(function))
    finally:
        numba.config.CACHE_DIR = configured
