"""A stream that listens for hours stays at a steady size."""

import platform
import subprocess
import sys

import pytest

# It runs in a process of its own, so that no other test's memory moves meanwhile.
SCRIPT = """
import numpy as np
import psutil

from phonebeam import Decoder
from phonebeam.audio import Transcriber

decoder = Decoder.load()
tokens = decoder.model.tokens


class SaysNoAndPauses:
    sample_rate = 16_000
    frame_seconds = 0.1
    only_drafts_live = False

    def stream(self, live):
        return self

    def push(self, wave, last):
        columns = [tokens.names.index("N"), tokens.names.index("OW"), tokens.silence] + [tokens.blank] * 30
        return 20 * np.eye(len(tokens), dtype=np.float32)[columns]


stream = Transcriber(decoder, SaysNoAndPauses()).stream(16_000)
stream.feed(np.zeros(1600))  # the first sentence loads the search

# Leave 108 MB free between blocks that are in use, where glibc does not give it back by itself.
blocks = [b"x" * 60_000 for _ in range(2000)]
blocks = blocks[9::10]
before = psutil.Process().memory_info().rss
[sentence] = stream.feed(np.zeros(1600)).sentences
print((before - psutil.Process().memory_info().rss) // 10**6)
"""


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_stream_gives_free_memory_back_after_a_sentence():
    released_megabytes = int(subprocess.check_output([sys.executable, "-c", SCRIPT]))
    assert released_megabytes > 50
