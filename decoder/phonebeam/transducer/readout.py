"""From paths to text: the n-best list, partial results, and words with times and confidence."""

import math
from collections.abc import Sequence

from phonebeam.compiled.jit import NONE
from phonebeam.core.result import Hypothesis, Partial, ScoreParts, Word, ranking
from phonebeam.core.scripts import split_words
from phonebeam.decoding.agreement import nbest_agreement
from phonebeam.text.sentences import shared_length
from phonebeam.transducer.paths import BeamPath, Paths
from phonebeam.transducer.pieces import without_punctuation
from phonebeam.transducer.streams import Stream


class PathReadout:
    """Reads one stream's paths. It caches the settled words, so that a partial result reads only the rest."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._options = stream.scorer.options
        self._pieces = stream.scorer.model.pieces
        self._booster = stream.scorer.booster
        self._open_words = self._booster.longest_phrase if self._booster else 1  # hotwords may respell so many
        self._settled = NONE  # the last emission that has been read
        self._final_text = ""
        self._recent: list[str] = []  # settled words, before they are respelled
        self._recent_final = 0  # the first so many of them are in the final text
        self._unfinished = b""  # the settled beginning of the next word

    def nbest(self, paths: Paths) -> list[tuple[Hypothesis, BeamPath]]:
        """Different words, best first. Of several ways to punctuate them or cut them into tokens, the best is kept."""
        scored = []
        for path in paths:
            tokens = self._tokens(path["last"])
            scored.append((self._parts(path, tokens), path, tokens))
        scored.sort(key=lambda entry: -sum(entry[0]))
        by_text: dict[str, tuple[Hypothesis, BeamPath]] = {}
        for parts, path, tokens in scored:
            if len(by_text) == self._options.n_best:
                break
            text = self._pieces.joined(self._respelled(self._pieces.text(tokens).split()))
            by_text.setdefault(" ".join(without_punctuation(text).split()), (Hypothesis(text, sum(parts), parts), path))
        pairs = list(by_text.values())
        return [pairs[index] for index in ranking([hypothesis for hypothesis, _ in pairs])]

    def partial(self, reports_stable: bool) -> Partial:
        """A word is stable once every path has it and has begun another."""
        self._read_settled()
        live = self._stream.live
        frames = self._stream.frames
        endings = [self._ending(last) for last in live["last"].tolist()]
        best = endings[live["score"].argmax()]
        joined = self._pieces.joined
        if not reports_stable:
            return Partial("", joined([self._final_text, *best]), frames=frames)
        shared = min(shared_length(best, words) for words in endings)
        closed = min(map(len, endings)) - self._open_words
        stable = max(min(shared, closed), 0)
        return Partial(joined([self._final_text, *best[:stable]]), joined(best[stable:]), frames=frames)

    def words(self, path: BeamPath, final: Sequence[Hypothesis]) -> tuple[Word, ...]:
        """The words of `path`, which spells the first of `final`.

        A word's confidence is the mean of the n-best list's agreement and its tokens' probability.
        """
        emissions = self._stream.emissions(path["last"])
        tokens = emissions["token"].tolist()
        frames = emissions["frame"].tolist()
        durations = emissions["duration"].tolist()
        log_probabilities = emissions["log_probability"].tolist()
        texts = split_words(final[0].text)
        spaced = [entry._replace(text=" ".join(split_words(entry.text))) for entry in final]
        agreements = nbest_agreement(spaced, 0, self._score_divisor(tokens))
        words = []
        for text, (_, indices), agreement in zip(texts, self._pieces.words(tokens), agreements, strict=True):
            # A full stop can come long after its word.
            spoken = [index for index in indices if any(map(str.isalnum, self._pieces.names[tokens[index]]))] or indices
            end = min(frames[spoken[-1]] + max(durations[spoken[-1]], 1), self._stream.frames)
            probability = math.exp(sum(log_probabilities[index] for index in spoken))
            words.append(Word(text, frames[spoken[0]], end, min((agreement + probability) / 2, 1.0)))
        return tuple(words)

    def _score_divisor(self, tokens: Sequence[int]) -> int:
        if self._options.score_norm and self._options.search != "greedy":
            return len(tokens) + 1
        return 1

    def _tokens(self, last: int, after: int = NONE) -> list[int]:
        tokens: list[int] = self._stream.emissions(last, after)["token"].tolist()
        return tokens

    def _respelled(self, words: list[str]) -> list[str]:
        if self._booster:
            return self._booster.respelled(words)
        return words

    def _unread(self, last: int) -> bytes:
        return self._unfinished + self._pieces.bytes_of(self._tokens(last, self._settled))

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
        self._final_text = self._pieces.joined([self._final_text, *self._respelled(words)[self._recent_final : final]])
        dropped = max(final - self._open_words, 0)
        self._recent = words[dropped:]
        self._recent_final = final - dropped

    def _parts(self, path: BeamPath, tokens: Sequence[int]) -> ScoreParts:
        acoustic = float(path["score"] - path["bonus"])
        lms = float(path["bonus"])
        hotwords = 0.0
        if self._booster:
            added_by_search, hotwords = self._booster.totals(tokens)
            lms -= added_by_search
        divisor = self._score_divisor(tokens)
        return ScoreParts(acoustic / divisor, lms / divisor, hotwords / divisor, 0.0, 0.0)
