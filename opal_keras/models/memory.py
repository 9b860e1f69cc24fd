"""Keep the C allocator from returning each step's scratch memory to the system."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_KEPT_BYTES = 256 << 20


def keep_freed_memory() -> None:
    """On glibc, reuse freed blocks of up to 256 MB.

    A step on the CPU frees tens of megabytes, which glibc would unmap and the next step fault back in, page by page.
    That takes about a quarter of the time. Only the main arena keeps such blocks, so new threads share it.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_TRIM_THRESHOLD, _KEPT_BYTES), (_MMAP_THRESHOLD, _KEPT_BYTES), (_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
