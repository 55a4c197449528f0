"""Reading and tokenising go on in a thread while the model works."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Piece = TypeVar("Piece")


def ahead(pieces: Iterator[Piece]) -> Iterator[Piece]:
    """Each piece is made while the caller has the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(pieces, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(pieces, 1))
            yield made[0]
