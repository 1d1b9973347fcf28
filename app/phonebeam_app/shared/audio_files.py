"""Which files are taken as audio where encoder outputs are accepted too."""

from pathlib import Path

_ENDINGS = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff"),
    *(".m4a", ".mp4", ".aac", ".webm", ".caf", ".amr", ".wma", ".sph"),
)


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS
