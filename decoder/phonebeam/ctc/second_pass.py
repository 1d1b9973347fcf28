"""How another model gets the last word on an utterance that the search has finished."""

from typing import NamedTuple, Protocol

from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.decoding.conversation import Conversation, Decision


class FirstPass(NamedTuple):
    """A finished search that no LLM has seen, and what it takes to score other sentences as it would."""

    searched: SearchResult
    frames: Emissions
    offset: float  # the search has added it to every acoustic score
    engine: Engine
    vocabulary: Vocabulary


class Revision(NamedTuple):
    """What a second pass concluded. With no decision, the search's own list stands."""

    decision: Decision | None = None
    model_form: str | None = None  # the sentence as the other model writes it
    heard_by: tuple[tuple[str, str], ...] = ()


NO_REVISION = Revision()


class SecondPass(Protocol):
    def suits(self, engine: Engine) -> bool:
        """Whether it can go with this model and these options."""

    def revision(self, first_pass: FirstPass, conversation: Conversation) -> Revision: ...
