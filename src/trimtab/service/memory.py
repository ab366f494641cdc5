"""Tunes garbage collection, and returns free memory to the system."""

import ctypes
import gc

# A batch makes objects by the hundred thousand, and frees them itself. At Python's default of 700,
# looking among them for cycles takes a quarter of the scorer's time.
_OBJECTS_PER_COLLECTION = 200_000
_WORTH_COLLECTING = 5_000  # A collection walks every live object, which an idle service is spared.
RELEASE_SECONDS = 10

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Only glibc has it.


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


async def release() -> None:
    """Free what is unreachable, and give the free pages back to the system.

    By itself glibc gives back only the top of its heap, so the gaps that batches leave between
    long-lived blocks would stay resident, and look like a slow leak.
    """
    if gc.get_count()[0] > _WORTH_COLLECTING:
        gc.collect()
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
