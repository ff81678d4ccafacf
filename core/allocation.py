"""Telling glibc when to hand freed memory back to the system. Other C libraries are left alone."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def hand_back_from(block_bytes: int, spare_bytes: int) -> None:
    """Blocks of `block_bytes` go back as soon as they are freed, and smaller ones once `spare_bytes` have gathered."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in ((_M_MMAP_THRESHOLD, block_bytes), (_M_TRIM_THRESHOLD, spare_bytes)):
            ctypes.CDLL(None).mallopt(option, size)
