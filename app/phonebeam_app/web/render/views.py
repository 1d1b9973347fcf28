"""Small pieces of HTML. Whatever text they are given stays text."""

import json
from collections.abc import Iterable, Sequence
from html import escape

from phonebeam import Partial, display_words, spoken_words
from phonebeam.drawing import note as note
from phonebeam.drawing import table as table
from phonebeam.drawing import warning as drawn_warning
from phonebeam.training import Edit
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.uploads import without_upload_folder

FORMATS = {"txt": "Text", "json": "JSON", "csv": "CSV", "srt": "SRT"}
NO_WORDS = "<em>No words</em>"
_GUESSED = "Guessed: not in the lexicon, so spelled as heard"


def busy(message: str) -> str:
    return f'<p class="pb-note pb-busy" role="status">{escape(message)}</p>'


def warning(message: object) -> str:
    """Nothing for an empty message."""
    if not message:
        return ""
    return drawn_warning(without_upload_folder(str(message)))


def problem(message: object) -> str:
    """Nothing for an empty message."""
    if not message:
        return ""
    return f'<p class="pb-problem" role="alert">{escape(without_upload_folder(str(message)))}</p>'


def data(action: str, **details: object) -> str:
    """The attribute that tells buttons.js what a button does."""
    return f'data-do="{escape(json.dumps({"action": action} | details))}"'


def button(caption: str, action: str, label: str = "", **details: object) -> str:
    spoken = f' aria-label="{escape(label)}"' if label else ""
    return f'<button type="button" class="pb-button" {data(action, **details)}{spoken}>{escape(caption)}</button>'


def downloads(scope: str, subtitles_of: str = "", more: str = "") -> str:
    buttons = []
    for ending, name in FORMATS.items():
        caption = name
        if subtitles_of and ending == "srt":
            caption += f" of {subtitles_of[:30]}"
        buttons.append(button(caption, "download", f"Download the {scope} as {name}", scope=scope, format=ending))
    return f'<span class="pb-downloads"><span class="pb-note">Download</span>{"".join(buttons)}{more}</span>'


def partial_text(partial: Partial, phonemes: Sequence[str]) -> str:
    guess = f"{partial.word_in_progress}…" if partial.tokens_in_progress else ""
    return (
        f'<p class="pb-text pb-partial"><strong>{escape(partial.stable_text)}</strong> '
        f'<span class="pb-unstable">{escape(partial.unstable_text)}</span> '
        f'<span class="pb-guess">{escape(guess)}</span></p><p class="pb-phonemes">{escape(" ".join(phonemes))}</p>'
    )


def final_text(entry: Entry) -> str:
    """The page keeps it up to date with any correction."""
    return f'<p class="pb-text pb-final" role="status" data-text-of="{entry.id}">{marked_text(entry)}</p>'


def marked_text(entry: Entry) -> str:
    return " ".join(marked_words(entry)) or NO_WORDS


def marked_words(entry: Entry) -> list[str]:
    """The words as they are displayed, with hotwords and guesses marked."""
    words = entry.result.display.split()
    hotword_indices = _hotword_indices(words, entry.hotwords)
    guessed_indices = {index for index, word in enumerate(display_words(entry.result)) if word.guessed}
    marked = []
    for index, word in enumerate(words):
        html = escape(word)
        if index in hotword_indices:
            html = f'<mark title="Hotword">{html}</mark>'
        if index in guessed_indices:
            html = f'<span class="pb-guessed" title="{_GUESSED}">{html}</span>'
        marked.append(html)
    return marked


def _hotword_indices(words: Sequence[str], hotwords: Iterable[str]) -> set[int]:
    spoken = [" ".join(spoken_words(word)) for word in words]
    sentence = f" {' '.join(spoken)} "
    indices: set[int] = set()
    for hotword in hotwords:
        phrase = " ".join(spoken_words(hotword))
        if not phrase or f" {phrase} " not in sentence:
            continue
        for start in range(len(spoken)):
            for end in range(start + 1, start + len(phrase.split()) + 1):
                if " ".join(spoken[start:end]) == phrase:
                    indices.update(range(start, end))
    return indices


def differences(edits: Iterable[Edit]) -> str:
    """The decoded words. Those that differ are boxed, and a missing one leaves a gap."""
    words = []
    for edit in edits:
        html = escape(edit.hypothesis or "∅")
        if edit.kind != "equal":
            html = f'<span class="pb-differs" title="Instead of: {escape(edit.reference or "nothing")}">{html}</span>'
        words.append(html)
    return " ".join(words)
