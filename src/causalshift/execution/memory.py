"""A setting of the C allocator, for the project's own processes."""

import ctypes
import platform

# mallopt's parameters, from malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_KEPT = 2**30, 2**28


def keep_freed_memory() -> None:
    """glibc hands a step's activations back to the kernel, which then faults in and zeroes each page at the next step.

    It cannot be undone, so the Python API leaves its caller's process alone.
    """
    if platform.libc_ver()[0] == "glibc" and (mallopt := ctypes.CDLL(None).mallopt)(M_MMAP_THRESHOLD, LARGEST_KEPT):
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


def return_freed_memory() -> None:
    """Between a worker's jobs. loky would take what is kept for a leak, and restart the worker with a warning."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
