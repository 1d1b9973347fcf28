"""How the inner loops are compiled and cached."""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import njit, typeof
from numba.core import codegen, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

NONE = -1  # in place of an index, since compiled code has no None

_PACKAGE = Path(__file__).parent.parent
_COMPILES = (b"\n@compiled", b"\n@inlined", b"\n@helper", b"dtype_of(")
_IMPORT = re.compile(rb"from phonebeam\.([\w.]+) import")


@cache
def package_sources() -> dict[Path, bytes]:
    """The text of each module of the library."""
    return read_sources(_PACKAGE)


def read_sources(package: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in sorted(package.rglob("*.py"), key=str)}


def source_stamp(package: Path, sources: dict[Path, bytes]) -> int:
    """A checksum of the modules that hold compiled code, and of those that they import names from.

    Numba checks only a function's own file for changes, though it compiles in other files' code and constants.
    """
    stamped = {path for path, text in sources.items() if any(mark in text for mark in _COMPILES)}
    for path in list(stamped):
        modules = _IMPORT.findall(sources[path])
        stamped.update(package.joinpath(*module.decode().split(".")).with_suffix(".py") for module in modules)
    return zlib.crc32(b"".join(sources[path] for path in sorted(stamped & sources.keys())))


# Numba writes a cache's index before the data, so a name that another CPU or version used could load their code.
_MACHINE = (numba.__version__ + codegen.get_host_cpu_features()).encode()
_SUFFIX = f"_{zlib.crc32(_MACHINE, source_stamp(_PACKAGE, package_sources())):08x}"

_ONCE = "This happens once, and takes up to a minute."
_EVERY_START = "No cache folder is writable, so this happens at every start. Set NUMBA_CACHE_DIR to one that is."


def compiled(function: Function) -> Function:
    """An entry point from Python: cached on disk, and run without the GIL."""
    return _entry_point(function, allocates=True)


def compiled_brief(function: Function) -> Function:
    """An entry point that takes microseconds. It keeps the GIL, since waiting to get that back would take longer."""
    return _entry_point(function, allocates=True, releases_gil=False)


def compiled_in_place(function: Function) -> Function:
    """An entry point that allocates nothing, and so can leave out the reference counts on arrays."""
    return _entry_point(function, allocates=False)


def inlined(function: Function) -> Function:
    """A helper that allocates nothing, folded into its callers."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(forceinline=True, error_model="numpy", **options)(function))


def helper(function: Function) -> Function:
    """A helper that allocates."""
    return cast(Function, njit(error_model="numpy", _nrt=True)(function))


def with_fixed_types(function: Any) -> Callable[..., Any]:
    """Call an entry point without working out its arguments' types again, which for many arrays is most of a
    short call. Every call must pass the same types as the first."""
    machine_code = None

    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = function.compile(tuple(map(typeof, arguments)))
        return machine_code(*arguments)

    return call


def _entry_point(function: Function, allocates: bool, releases_gil: bool = True) -> Function:
    function.__qualname__ += _SUFFIX
    options = {"nogil": releases_gil, "error_model": "numpy", "_nrt": allocates}
    dispatcher = njit(**options)(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache first readies the whole compiler, which doubles the time of `import numba`.

    Code that is already compiled needs only the runtime.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first start is slow."""

    has_warned = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.has_warned and dispatcher.py_func.__qualname__.endswith(_SUFFIX):
            self.has_warned = True
            how_often = _ONCE if dispatcher.stats.cache_path else _EVERY_START
            logging.getLogger("phonebeam").warning(f"Compiling the search. {how_often}")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
