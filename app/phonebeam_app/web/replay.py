"""Frames played into a session, at a pace that the eye can follow."""

import itertools
import time
from collections.abc import Generator
from typing import Any

from phonebeam import Decoder, Result, Session
from phonebeam_app.web import views
from phonebeam_app.web.studio import Updates

_LEAST_FRAMES_PER_STEP = 4
_MOST_STEPS = 100
_SECONDS_PER_STEP = 0.08
_SHOWN_PHONEMES = 36


def replay(frames: Any, decoder: Decoder, session: Session, screen: Any) -> Generator[Updates, None, Result]:
    size = max(_LEAST_FRAMES_PER_STEP, len(frames) // _MOST_STEPS)
    for start in range(0, len(frames), size):
        partial = session.feed(frames[start : start + size])
        yield {screen: views.partial_text(partial, likeliest_phonemes(frames[: start + size], decoder))}
        time.sleep(_SECONDS_PER_STEP)
    return session.finish()


def likeliest_phonemes(frames: Any, decoder: Decoder) -> list[str]:
    """Of the latest frames, with | for a word's end."""
    tokens = decoder.model.tokens
    best = (token for token, _ in itertools.groupby(int(frame.argmax()) for frame in frames[-10 * _SHOWN_PHONEMES :]))
    names = ["|" if token == tokens.silence else tokens.names[token] for token in best if token != tokens.blank]
    return names[-_SHOWN_PHONEMES:]
