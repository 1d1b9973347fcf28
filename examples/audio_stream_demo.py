"""Stream a recording as a microphone would, and print words as they come. Downloads 380 MB on first use."""

import sys

from phonebeam.audio import AudioFile, Transcriber, Update, sample_clips


def show(update: Update, shown: str) -> str:
    """Returns the partial text that is now on the screen."""
    for sentence in update.sentences:
        print(f"{sentence.start:5.2f} to {sentence.end:5.2f} s: {sentence.text}")
    if update.partial.text not in ("", shown):
        print(f"  ... {update.partial.text}")
    return update.partial.text


file = AudioFile(sys.argv[1] if len(sys.argv) > 1 else sample_clips()[-1])
stream = Transcriber.load(acoustic_model="light").stream(file.rate)
shown = ""
for chunk in file.chunks(seconds=0.1):
    shown = show(stream.feed(chunk), shown)
show(stream.finish(), shown)
