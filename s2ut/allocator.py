"""Tuning glibc's allocator for tensors. Commands do this, and the Python API leaves it alone."""

import ctypes
import mmap
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # of glibc's malloc.h
HEAP = 2**31 - 2**24


@cache
def keep_freed_memory() -> None:
    """Keep each large tensor's memory for the next, on huge pages, and spare the page faults."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    libc.malloc.restype = ctypes.c_void_p
    # The heap's address range grows now, so that it can be marked. No memory is used until needed.
    if start := libc.malloc(ctypes.c_size_t(HEAP)):
        page = ctypes.c_void_p(start - start % mmap.PAGESIZE)
        libc.madvise(page, ctypes.c_size_t(HEAP), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
