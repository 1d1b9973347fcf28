"""Frames played into a session, at a pace that the eye can follow."""

import time
from collections.abc import Generator
from typing import Any

from phonebeam import Decoder, Result, Session
from phonebeam_app.web.render import views
from phonebeam_app.web.state.pictures import likeliest_phonemes
from phonebeam_app.web.wiring.studio import Updates

_MIN_FRAMES_PER_STEP = 4
_MAX_STEPS = 100
_SECONDS_PER_STEP = 0.08


def replay(frames: Any, decoder: Decoder, session: Session, screen: Any) -> Generator[Updates, None, Result]:
    size = max(_MIN_FRAMES_PER_STEP, len(frames) // _MAX_STEPS)
    for start in range(0, len(frames), size):
        partial = session.feed(frames[start : start + size])
        yield {screen: views.partial_text(partial, likeliest_phonemes(frames[: start + size], decoder))}
        time.sleep(_SECONDS_PER_STEP)
    return session.finish()
