"""A CPU works on several rows side by side, since threads that share one small operation mostly wait for each other."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")

GAIN = 1.1  # the speed of lanes that are all busy, against all threads on one row
# Lanes take turns in Python, which is where a narrow model spends its time.
MAX_LANES, LEAST_WIDTH = 8, 256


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


def side_by_side(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], lanes: int, each: int | None = None
) -> Iterator[Result]:
    """`map`, with `each` of torch's threads to a lane, or an equal share."""
    if lanes == 1:
        yield from map(work, pieces)
        return
    threads, gradients = torch.get_num_threads(), torch.is_grad_enabled()

    def start() -> None:
        torch.set_num_threads(each or threads // lanes)
        torch.set_grad_enabled(gradients)

    pool = ThreadPoolExecutor(lanes, initializer=start)
    coming: deque[Future[Result]] = deque()
    try:
        for piece in pieces:  # only a few ahead, so that a reader who stops or fails is not kept waiting
            coming.append(pool.submit(work, piece))
            if len(coming) > 2 * lanes:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
