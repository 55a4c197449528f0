"""The two sketches that one pass makes: a narrow one of every layer, and a wide one of the last few blocks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

LEAST_BLOCKS = 2
# In a study that has only the full sketch, this share of its blocks stands in for the late one.
LATE_OF_FULL = 1 / 3


@dataclass(frozen=True)
class Shape:
    """A sketch holds rank x rank numbers for each linear layer in the last `share` of a model's blocks."""

    rank: int
    share: float = 1

    def layers(self, names: Sequence[str]) -> list[str]:
        """Choose among all the linear layers. A block is the first number in a layer's name."""
        numbers = {name: int(found[0]) for name in names if (found := re.search(r"\b\d+\b", name))}
        if self.share == 1 or not numbers:
            return list(names)
        blocks = sorted(set(numbers.values()))
        first = blocks[-min(max(round(self.share * len(blocks)), LEAST_BLOCKS), len(blocks))]
        return [name for name, block in numbers.items() if block >= first]


def shapes_of(rank: int | None, late_rank: int | None, late_blocks: float) -> dict[str, Shape]:
    """Name the sketches that these settings ask for."""
    return ({"full": Shape(rank)} if rank else {}) | ({"late": Shape(late_rank, late_blocks)} if late_rank else {})


def key_of(sketch: str, name: str) -> str:
    """Name one sketch's entry in a stored file. The full sketch has the plain names."""
    return name if sketch == "full" else f"{sketch}_{name}"
