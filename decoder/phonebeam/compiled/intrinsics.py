"""Single machine operations that Numba does not offer. They work only in compiled code."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Value = TypeVar("Value")


class _Chooser(Protocol):
    def __call__(self, condition: bool, if_true: Value, if_false: Value, /) -> Value: ...


def _load_u64(_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], ir.IntType(64).as_pointer()), align=1)

    return types.int64(types.int64), emit


def _as_float(_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[0], ir.IntType(32)), ir.FloatType())

    return types.float32(types.int64), emit


def _select(_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    kind = types.unliteral(if_true)
    return kind(types.boolean, kind, kind), emit


def _count_bits(_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


def _prefetch(_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hint = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        reading, nearest_cache, data = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], cgutils.voidptr_t), reading, nearest_cache, data])
        return context.get_dummy_value()

    return types.none(types.int64), emit


# Start to fetch the bytes at an address into the processor's cache. A wrong address does no harm.
prefetch = cast(Callable[[int], None], intrinsic(_prefetch))
# The number of ones in an integer.
count_bits = cast(Callable[[int], int], intrinsic(_count_bits))
# One of two numbers, without a branch. An unpredictable branch costs more than the work around it.
choose = cast(_Chooser, intrinsic(_select))
# The eight little-endian bytes at an address. The caller must know that they lie in memory that it holds.
eight_bytes_at = cast(Callable[[int], int], intrinsic(_load_u64))
# The float32 whose bits are the low 32 bits of an integer.
float_from_bits = cast(Callable[[int], float], intrinsic(_as_float))
