import psutil

from trimtab.service import memory

BLOCK = 50_000  # Too large for Python's own allocator, and too small to be mapped by itself.


async def test_freed_blocks_between_live_ones_are_given_back_to_the_system():
    blocks = [b"x" * size for _ in range(1000) for size in (BLOCK, 1000)]
    await memory.release()
    before = psutil.Process().memory_info().rss

    del blocks[::2]
    await memory.release()

    assert before - psutil.Process().memory_info().rss > 500 * BLOCK
