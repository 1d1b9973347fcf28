import platform
import subprocess
import sys

import pytest

# A process of its own, so that no other test's memory moves meanwhile.
SCRIPT = """
import psutil
from phonebeam.audio.memory import release_free_memory

blocks = [b"x" * 60_000 for _ in range(2000)]
blocks = blocks[9::10]
before = psutil.Process().memory_info().rss
release_free_memory()
print((before - psutil.Process().memory_info().rss) // 10**6)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_free_memory_between_blocks_in_use_is_given_back():
    assert int(subprocess.check_output([sys.executable, "-c", SCRIPT])) > 50
