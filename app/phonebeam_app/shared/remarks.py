"""What the user is told beside a result's text."""

from phonebeam import Result, Status

_EMPTY_REASONS = {
    Status.NO_FRAMES: "No text: there are no frames.",
    Status.ONLY_BLANK: "No text: every frame is blank or silence.",
    Status.NO_WORDS: "No text: no word fits the frames better than silence.",
}


def remarks(result: Result) -> list[str]:
    """Why the text is empty or which words were guessed, and then the result's notices."""
    if result.status in _EMPTY_REASONS:
        return [_EMPTY_REASONS[result.status], *result.notices]
    guessed = dict.fromkeys(word.text for word in result.words if word.guessed)
    if guessed:
        return [f"Not in the lexicon, so spelled as heard: {', '.join(guessed)}.", *result.notices]
    return list(result.notices)
