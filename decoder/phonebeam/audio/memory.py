"""Keeping a process that listens for hours at a steady size."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_free_memory() -> None:
    """torch caches a little for each new length of audio. That splits up glibc's heap, which then only grows."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
