"""A CPU works on several rows side by side, since threads that share one small operation mostly wait for each other."""

import ctypes
import heapq
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import groupby
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")

GAIN = 1.1  # the speed of lanes that are all busy, against all threads on one row
# Lanes take turns in Python, which is where a narrow model spends its time.
MAX_LANES, LEAST_WIDTH = 8, 256
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # from malloc.h


def plan_lanes(sizes: Sequence[int], threads: int, at_once: int) -> Iterator[tuple[int, int]]:
    """Stretches of rows in order, as (how many rows, how many lanes). Lanes hold at most `at_once` tokens together."""

    def most(size: int) -> int:
        return max((n for n in range(1, MAX_LANES + 1) if threads % n == 0 and n * size <= at_once), default=1)

    for lanes, alike in groupby(sizes, most):
        busy, savings = [0] * lanes, [0.0]
        for size in alike:
            heapq.heapreplace(busy, busy[0] + size)
            savings.append(GAIN * sum(busy) - lanes * max(busy))
        # The last rows may leave a lane idle for so long that they are better off with all threads.
        together = savings.index(max(savings))
        yield from ((rows, n) for rows, n in [(together, lanes), (len(savings) - 1 - together, 1)] if rows)


@cache
def _pool(lanes: int) -> ThreadPoolExecutor:
    """Its threads last and keep their memory. Fetching it anew took a quarter of a small batch's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)  # never
        libc.mallopt(_M_TOP_PAD, 64 << 20)  # the size of a thread's heap, so that an empty one stays
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # where it would rise to, but for the lines above
    return ThreadPoolExecutor(lanes)


def side_by_side(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], lanes: int, each: int | None = None
) -> Iterator[Result]:
    """`map`, with `each` of torch's threads to a lane, or an equal share."""
    if lanes == 1:
        yield from map(work, pieces)
        return
    threads, gradients = torch.get_num_threads(), torch.is_grad_enabled()
    share = each or threads // lanes

    def in_lane(piece: Piece) -> Result:
        if torch.get_num_threads() != share:
            torch.set_num_threads(share)
        with torch.set_grad_enabled(gradients):
            return work(piece)

    pool = _pool(lanes)
    coming: deque[Future[Result]] = deque()
    try:
        for piece in pieces:  # only a few ahead, so that a reader who stops or fails is not kept waiting
            coming.append(pool.submit(in_lane, piece))
            if len(coming) > 2 * lanes:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        wait([future for future in coming if not future.cancel()])
        torch.set_num_threads(threads)  # a lane's setting is also the default for threads to come
