"""Types for the records of structured arrays, and casts for their fields."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_args, get_type_hints

import numpy as np

Bool = Annotated[bool, np.bool_]
Int32 = Annotated[int, np.int32]
Int64 = Annotated[int, np.int64]
UInt32 = Annotated[int, np.uint32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]
Float64 = Annotated[float, np.float64]

# Compiled code widens a 32-bit field with these, so that a variable or a helper sees one type only.
# Numba's own `int` and `float` keep the width.
int64 = cast(Callable[[Any], int], np.int64)
float64 = cast(Callable[[Any], float], np.float64)

# A row is an `np.void`, but numpy's stubs would make mypy refuse every subclass of that.
_Row: Any = np.void


class Struct(_Row):  # type: ignore[misc]
    """One row of a structured array. A subclass declares the fields, and `NDArray[Subclass]` is an array of them.

    Compiled code reads a field as an attribute, and Python reads it by its name in brackets.
    """


StructType = TypeVar("StructType", bound=Struct)


def dtype_of(struct: type[StructType]) -> np.dtype[StructType]:
    """The aligned dtype with this class's fields. A field can be another `Struct`."""
    fields = []
    for name, hint in get_type_hints(struct, include_extras=True).items():
        if get_args(hint):
            fields.append((name, get_args(hint)[1]))
        else:
            fields.append((name, dtype_of(hint)))
    return cast(np.dtype[StructType], np.dtype(fields, align=True))
