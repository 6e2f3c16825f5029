"""How kernels, the functions that Numba turns into machine code, are compiled and cached.

Numba's own cache would run stale code after an upgrade changed a function that a kernel calls, and raises on a damaged
file. It has no public way to mend that for one package, so this module subclasses it, and pyproject.toml bounds Numba's
version.
"""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, _CacheLocator

Function = TypeVar("Function", bound=Callable[..., Any])

_CORE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^ *from whytree\.core([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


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
def _imported_by(source: Path) -> list[Path]:
    """The core's files that a source file imports. Parsing each whole would slow every start, so a pattern does it."""
    candidates = []
    for module, names in _IMPORT.findall(source.read_text(encoding="utf-8")):
        place = _CORE.joinpath(*module.split("."))
        candidates += [place.with_suffix(".py"), place / "__init__.py"]
        candidates += [place / f"{name}.py" for name in re.findall(r"\w+", names)]
    return [path for path in candidates if path.is_file()]


@cache
def _digest(source: Path) -> str:
    """A hash of all that a file's kernels can contain: the file, and whatever it imports, directly or not."""
    files = [source]
    for file in files:
        files += [imported for imported in dict.fromkeys(_imported_by(file)) if imported not in files]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


class SourceLocator(_CacheLocator):
    """Tells Numba where a kernel is cached: under the hash of its source, wherever that is installed.

    By itself Numba notices a change only in a kernel's own file, though it bakes in the functions and constants that
    the kernel takes from other files.
    """

    def __init__(self, function: Any, path: str) -> None:
        self._py_file = path
        self._line = function.__code__.co_firstlineno
        self._digest = _digest(Path(path).resolve())

    @classmethod
    def from_function(cls, function: Any, path: str) -> "SourceLocator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        return f"{_cache_root()}/{sys.implementation.cache_tag}-numba-{numba.__version__}-{self._digest}"

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return str(self._line)


class _KernelCache(FunctionCache):
    """Numba's cache of one function, kept where `SourceLocator` says."""

    _impl_class = type("SourceCacheImpl", (CompileResultCacheImpl,), {"_locator_classes": [SourceLocator]})

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a kernel, or give None, which has it compiled again, if its files are damaged.

        Unpickling can raise anything.
        """
        try:
            return super().load_overload(signature, context)
        except Exception:
            self.flush()
            return None


def compile_kernel(function: Function, **options: Any) -> Function:
    """Wrap a function so that Numba compiles it with these options on its first call, and caches it on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if _cache_root() is not None:
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Make a function a kernel: compiled on its first call, and run without the GIL and without fast-math."""
    return compile_kernel(function)


def inline_kernel(function: Function) -> Function:
    """Make a function a kernel that is pasted into its callers, for the bodies of hot loops."""
    return compile_kernel(function, inline="always")
