"""Whether a result's words fit its frames."""

from dataclasses import replace

from phonebeam.core.result import Hypothesis, Result
from phonebeam.ctc.search.emissions import EmissionStream
from phonebeam.ctc.search.engine import Engine


def with_fit(result: Result, best: Hypothesis, stream: EmissionStream, engine: Engine) -> Result:
    """The result with a notice if `best`, its first sentence, fits the frames badly."""
    notices = stream.notices(best.parts.acoustic)
    return replace(result, notices=result.notices + notices) if notices else result
