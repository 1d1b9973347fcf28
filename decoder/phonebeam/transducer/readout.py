"""From paths to text: the n-best list, partial results, and words with times and confidence."""

import math
from collections.abc import Sequence

from phonebeam.compiled.jit import Record, Records
from phonebeam.core.result import Hypothesis, Partial, ScoreParts, Word, ranking
from phonebeam.decoding.agreement import nbest_agreement
from phonebeam.text.sentences import shared_length
from phonebeam.transducer.paths import NONE
from phonebeam.transducer.streams import Stream


class PathReadout:
    """Belongs to one stream. It keeps the words that are settled, so that a partial result reads only the rest."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._options = stream, stream.scorer.options
        self._pieces, self._booster = stream.scorer.model.pieces, stream.scorer.booster
        self._open_words = self._booster.longest_phrase if self._booster else 1  # hotwords may respell so many
        self._settled = NONE  # the last emission that has been read
        self._final_text = ""
        self._recent: list[str] = []  # settled words, before they are respelled
        self._recent_final = 0  # the first so many of them are in the final text
        self._unfinished = b""  # the settled beginning of the next word

    def nbest(self, paths: Records) -> list[tuple[Hypothesis, Record]]:
        """Different texts, best first. Of several ways to cut one text into tokens, the best stands for it."""
        spelled = [(path, self._tokens(path["last"])) for path in paths]
        scored = [(self._parts(path, tokens), path, tokens) for path, tokens in spelled]
        by_text: dict[str, tuple[Hypothesis, Record]] = {}
        for parts, path, tokens in sorted(scored, key=lambda entry: -sum(entry[0])):
            if len(by_text) < self._options.n_best:
                text = " ".join(self._respelled(self._pieces.text(tokens).split()))
                by_text.setdefault(text, (Hypothesis(text, sum(parts), parts), path))
        pairs = list(by_text.values())
        return [pairs[place] for place in ranking([hypothesis for hypothesis, _ in pairs])]

    def partial(self, promises: bool) -> Partial:
        """A word is stable once every path has it and has begun another."""
        self._read_settled()
        live, frames = self._stream.live, self._stream.frames
        endings = [self._ending(last) for last in live["last"].tolist()]
        best = endings[live["score"].argmax()]
        if not promises:
            return Partial("", _joined(self._final_text, best), frames=frames)
        stable = max(min(min(shared_length(best, words), len(words) - self._open_words) for words in endings), 0)
        return Partial(_joined(self._final_text, best[:stable]), " ".join(best[stable:]), frames=frames)

    def words(self, path: Record, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
        """`path` spells the first of `final`. Confidence is the mean of the list's and the tokens' support."""
        emissions = self._stream.emissions(path["last"])
        tokens, frames, durations, log_probabilities = (
            emissions[column].tolist() for column in ("token", "frame", "duration", "log_probability")
        )
        sharpness = len(tokens) + 1 if self._normalises else 1
        words = []
        for text, (_, places), agreement in zip(
            final[0].text.split(), self._pieces.words(tokens), nbest_agreement(final, 0, sharpness), strict=True
        ):
            # A full stop can come long after its word.
            own = [place for place in places if any(map(str.isalnum, self._pieces.names[tokens[place]]))] or places
            end = min(frames[own[-1]] + max(durations[own[-1]], 1), self._stream.frames)
            heard = math.exp(sum(log_probabilities[place] for place in own))
            words.append(Word(text, frames[own[0]], end, min((agreement + heard) / 2, 1.0)))
        return tuple(words)

    @property
    def _normalises(self) -> bool:
        return self._options.score_norm and self._options.search != "greedy"

    def _tokens(self, last: int, after: int = NONE) -> list[int]:
        tokens: list[int] = self._stream.emissions(last, after)["token"].tolist()
        return tokens

    def _respelled(self, words: list[str]) -> list[str]:
        return self._booster.respelled(words) if self._booster else words

    def _unread(self, last: int) -> bytes:
        return self._unfinished + self._pieces.spelling(self._tokens(last, self._settled))

    def _ending(self, last: int) -> list[str]:
        """A path's words after the final text."""
        words = self._recent + self._unread(last).decode(errors="replace").split()
        return self._respelled(words)[self._recent_final :]

    def _read_settled(self) -> None:
        if self._stream.settled == self._settled:
            return
        whole, _, self._unfinished = self._unread(self._stream.settled).rpartition(b" ")
        self._settled = self._stream.settled
        words = self._recent + whole.decode(errors="replace").split()
        final = max(len(words) - self._open_words, self._recent_final)
        self._final_text = _joined(self._final_text, self._respelled(words)[self._recent_final : final])
        forgotten = max(final - self._open_words, 0)
        self._recent, self._recent_final = words[forgotten:], final - forgotten

    def _parts(self, path: Record, tokens: Sequence[int]) -> ScoreParts:
        advanced, earned = self._booster.totals(tokens) if self._booster else (0.0, 0.0)
        parts = (float(path["score"] - path["bonus"]), float(path["bonus"] - advanced), earned)
        divisor = len(tokens) + 1 if self._normalises else 1
        acoustic, lms, hotwords = (part / divisor for part in parts)
        return ScoreParts(acoustic, lms, hotwords, 0.0, 0.0)


def _joined(text: str, words: Sequence[str]) -> str:
    return " ".join([text, *words] if text else words)
