"""An uploaded audio or video file, read as `phonebeam transcribe` reads it."""

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from phonebeam import AudioFileError
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.uploads import checked_upload, without_upload_folder

if TYPE_CHECKING:
    from phonebeam.audio import AudioFile

_MAX_MINUTES = 30
_CHUNK_SECONDS = 3


def chunks_within(file: "AudioFile", minutes: int) -> Generator[Any, None, None]:
    """The samples are counted too, since a file may hold more than it states."""
    samples = 0
    for chunk in file.chunks(_CHUNK_SECONDS):
        samples += len(chunk)
        if max(samples / file.rate, file.seconds) > 60 * minutes:
            raise Problem(f"{file.path.name} is longer than the limit of {minutes} minutes. Use the command line.")
        yield chunk


class UploadedAudio:
    """Hands out a file's sound a few seconds at a time. `close` deletes the file."""

    def __init__(self, path: str) -> None:
        from phonebeam.audio import AudioFile

        upload = checked_upload(path)
        try:
            self._file = AudioFile(upload)
        except AudioFileError as error:
            upload.unlink()
            raise Problem(without_upload_folder(str(error))) from None
        self.name = upload.name
        self.rate = self._file.rate
        self._chunks = chunks_within(self._file, _MAX_MINUTES)
        self._samples = 0

    @property
    def share(self) -> float:
        """How much of it has been read, from 0 to 1."""
        return self._samples / max(self._file.seconds * self.rate, self._samples, 1)

    @property
    def notices(self) -> tuple[str, ...]:
        return self._file.notices

    def read(self) -> Any:
        """The next [samples, channels] array, or None at the end. Damage is raised after all that can be read."""
        try:
            os.utime(self._file.path.parent)  # so that it is not swept away as unread
            chunk = next(self._chunks, None)
        except AudioFileError as error:
            raise Problem(without_upload_folder(str(error))) from None
        except OSError:
            raise Problem(f"The server no longer has {self.name}. Choose it again.") from None
        if chunk is not None:
            self._samples += len(chunk)
        return chunk

    def close(self) -> None:
        self._chunks.close()
        self._file.path.unlink(missing_ok=True)
