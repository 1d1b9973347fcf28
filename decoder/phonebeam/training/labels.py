"""A sentence that its speaker has confirmed or corrected, as data to train a network on."""

from typing import Any

from phonebeam.core.errors import LogitsError, PhonebeamError
from phonebeam.core.result import Result
from phonebeam.ctc.decoder import Decoder
from phonebeam.decoding.hotwords import HotwordSource
from phonebeam.text.corrections import with_text

_NO_FRAMES = "Its frames were not at hand, so it has no times, and each word has its usual pronunciation."


def make_label(
    decoder: Decoder, result: Result, text: str, frames: Any = None, hotwords: HotwordSource = None
) -> dict[str, Any]:
    """Return the label for a decoded utterance whose right text is known, ready for `json.dumps`.

    Args:
        decoder: The decoder that gave `result`.
        result: What was decoded.
        text: What its speaker confirmed, or wrote instead.
        frames: The logits of `result`, in the model's column order. They give the times and choose the pronunciations.
        hotwords: Hotwords to use instead of the decoder's, for the pronunciations that they give.

    Returns:
        The `display` and spoken `text`; whether its words were `corrected`; the names of its CTC targets as
        `phonemes`; `words` and `tokens` as [name, start, end] in frames; and the count of `frames`. What cannot be
        worked out is None, and `notices` says why.
    """
    said = with_text(result, text).text
    words = decoder.normaliser(said)
    label: dict[str, Any] = {
        "display": text,
        "text": " ".join(words),
        "corrected": words != decoder.normaliser(result.text),
        "phonemes": None,
        "words": None,
        "tokens": None,
        "frames": result.frames,
    }
    try:
        label["phonemes"] = [decoder.tokens[token] for token in decoder.encode(said, hotwords=hotwords)]
        if frames is None:
            raise LogitsError(_NO_FRAMES)
        alignment = decoder.align(frames, said, hotwords=hotwords, columns="model")
    except PhonebeamError as error:
        return label | {"notices": [str(error)]}
    guesses = [f"The sounds of {word.text!r} were guessed." for word in alignment.words if word.guessed]
    return label | {
        "phonemes": [decoder.tokens[token] for token in alignment.targets],
        "words": [[word.text, word.start, word.end] for word in alignment.words],
        "tokens": [[token.token, token.start, token.end] for token in alignment.tokens],
        "notices": [*alignment.notices, *guesses],
    }
