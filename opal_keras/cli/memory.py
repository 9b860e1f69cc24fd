"""Keep the C allocator from returning each step's scratch memory to the system."""

import ctypes
import platform
from typing import Any

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
_KEPT_BYTES = 256 << 20
_THREAD_HEAP_BYTES = 64 << 20


def keep_freed_memory() -> None:
    """On glibc, reuse freed blocks of up to 256 MB.

    A step on the CPU frees tens of megabytes, which glibc would unmap and the next step fault back in, page by page.
    That takes about a quarter of the time. Other threads than the main one keep their heaps only if the padding is as
    large as a heap. Making them share the main thread's instead fragments it, and costs as much again.
    """
    if platform.libc_ver()[0] == "glibc":
        options = {_TRIM_THRESHOLD: _KEPT_BYTES, _MMAP_THRESHOLD: _KEPT_BYTES, _TOP_PAD: _THREAD_HEAP_BYTES}
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def keeping_freed_memory() -> Any:
    """A Keras callback that does so at each epoch. TensorFlow undoes it when it first reads batches from Python."""
    import keras

    return keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: keep_freed_memory())
