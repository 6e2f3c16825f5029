"""How kernels are compiled and cached."""

import hashlib
import inspect
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_DECORATED = re.compile(rb"(core\.jit|kernels\.compiler) import")


@cache
def _cache_root() -> Path | None:
    """The folder for compiled code, or None if it cannot be written, and every process compiles for itself.

    The shared temporary folder is no fallback: whoever can write to the cache can run code as its readers.
    """
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("WHYTREE_CACHE_DIR") or Path(home, "whytree")).absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


@cache
def _digest(folder: Path) -> str:
    """A hash of the files in `folder` that define kernels."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(source for source in sources if _DECORATED.search(source))).hexdigest()[:16]


def compile_kernel(function: Function, **options: Any) -> Function:
    root = _cache_root()
    if root is None:
        return cast(Function, numba.njit(nogil=True, error_model="numpy", **options)(function))
    # Numba notices a change only in a kernel's own file, though it bakes in the kernels that it calls. So the
    # cache is keyed on the whole folder, and a kernel calls only kernels of its own folder. Numba reads CACHE_DIR
    # when it decorates, so other users of Numba in this process keep their own setting.
    folder = Path(inspect.getfile(function)).resolve().parent
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(root / f"{sys.implementation.cache_tag}-{_digest(folder)}")
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL and without fast-math."""
    return compile_kernel(function)


def inline_kernel(function: Function) -> Function:
    """A kernel that is pasted into its callers, for the bodies of hot loops."""
    return compile_kernel(function, inline="always")
