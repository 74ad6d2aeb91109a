"""Tuning glibc's allocator for tensors. Commands and trainings do, and `Translator` doesn't."""

import ctypes
import mmap
import platform
import resource
from functools import cache

M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_MAX = 1, -1, -4  # of glibc's malloc.h
HEAP = 2**31 - 2**24


@cache
def keep_freed_memory() -> None:
    """Keep each large tensor's memory for the next, on huge pages, and spare the page faults."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    # Aligning a tensor leaves slivers. In fast bins they keep its neighbours from merging, until
    # searching the heap takes a quarter of a training's time.
    libc.mallopt(M_MXFAST, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return  # under `ulimit -v`, the libraries need that address range
    libc.malloc.restype = ctypes.c_void_p
    # The heap's address range grows now, so that it can be marked. No memory is used until needed.
    if start := libc.malloc(ctypes.c_size_t(HEAP)):
        page = ctypes.c_void_p(start - start % mmap.PAGESIZE)
        libc.madvise(page, ctypes.c_size_t(HEAP), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))
