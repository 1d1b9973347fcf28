"""A transcript that is on the disk as soon as each sentence has ended."""

import os
from pathlib import Path

from phonebeam import Transcript
from phonebeam.io import write_text
from phonebeam_app.commands.audio_arguments import SUBTITLES, formatted


class TranscriptFile:
    def __init__(self, path: Path, output_format: str) -> None:
        self.path = path
        self._format = output_format
        self._saved: int | None = None  # sentences; None while the file cannot be trusted to end with a whole one

    def save(self, transcript: Transcript) -> None:
        """After an OSError, the next call writes everything again."""
        saved = self._saved
        self._saved = None
        if self._format in SUBTITLES:  # a cue's end depends on the next one
            write_text(self.path, formatted("", transcript, self._format))
        elif saved is None or not self.path.exists():
            write_text(self.path, self._lines(transcript, 0))
        else:
            with self.path.open("a", encoding="utf-8", newline="\n") as file:
                file.write(self._lines(transcript, saved))
                file.flush()
                os.fsync(file.fileno())
        self._saved = len(transcript.sentences)

    def _lines(self, transcript: Transcript, first: int) -> str:
        numbered = enumerate(transcript.sentences[first:], first + 1)
        return "".join(formatted(str(number), Transcript((sentence,)), self._format) for number, sentence in numbered)
