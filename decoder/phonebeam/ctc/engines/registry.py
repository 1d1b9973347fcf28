"""The search engines by name."""

from phonebeam.core.errors import MissingExtraError, OptionError
from phonebeam.ctc.engines.numba_engine import NumbaEngine
from phonebeam.ctc.engines.protocols import Engine

ENGINES = ("numba", "flashlight")
"""The names of the search engines, for `Decoder.load(engine=...)`."""


def engine_class(name: str) -> type[Engine]:
    if name not in ENGINES:
        raise OptionError(f"There is no engine {name!r}. Choose from: {', '.join(ENGINES)}.")
    if name == "numba":
        return NumbaEngine
    try:
        from phonebeam.ctc.engines.flashlight_engine import FlashlightEngine
    except ImportError as error:
        raise MissingExtraError("The flashlight engine", "flashlight") from error
    return FlashlightEngine
