"""How the inner loops are compiled and cached."""

import logging
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import njit, typeof
from numba.core import codegen, event

Function = TypeVar("Function", bound=Callable[..., Any])

NONE = -1  # in place of an index, since compiled code has no None

_PACKAGE = Path(__file__).parent.parent
_COMPILES = re.compile(rb"^@(compiled|inlined|helper)|dtype_of\(", re.MULTILINE)
_IMPORT = re.compile(rb"^from phonebeam\.([\w.]+) import", re.MULTILINE)


def source_stamp(package: Path) -> int:
    """A checksum of the modules that hold compiled code, and of those that they import names from.

    Numba checks only a function's own file for changes, though it compiles in other files' code and constants.
    """
    sources = {path: path.read_bytes() for path in package.rglob("*.py")}
    stamped = {path for path, text in sources.items() if _COMPILES.search(text)}
    for path in list(stamped):
        modules = _IMPORT.findall(sources[path])
        stamped.update(package.joinpath(*module.decode().split(".")).with_suffix(".py") for module in modules)
    return zlib.crc32(b"".join(sources[path] for path in sorted(stamped & sources.keys())))


# Numba writes a cache's index before the data, so a name that another CPU or version used could load their code.
_MACHINE = (numba.__version__ + codegen.get_host_cpu_features()).encode()
_SUFFIX = f"_{zlib.crc32(_MACHINE, source_stamp(_PACKAGE)):08x}"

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
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, njit(**options)(function))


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
