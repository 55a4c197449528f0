"""Gives each kept document its bin, by any method that turns documents into topic and format ids."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

import numpy as np
import polars as pl

from capmap.ahead import ahead
from capmap.corpus.deduplication import HASH
from capmap.corpus.documents import Document
from capmap.corpus.exchange import frames, write_keyed
from capmap.files import PathLike
from capmap.shuffling import scramble
from capmap.taxonomy import Taxonomy

BIN = {"topic_id": pl.Int32, "format_id": pl.Int32}
LABELS = pl.Schema({"part": pl.UInt32, "file": pl.UInt32, "row": pl.UInt64, **HASH, **BIN, "characters": pl.Int64})
BATCH_DOCUMENTS = 2048

# For each axis of the taxonomy that has more than one label: each document's id, or None.
Labels = Sequence[Sequence[int | None]]
# It tokenises at once, and returns the model's part of the work. So one batch can be made ready during another.
Labeller = Callable[[Sequence[Document]], Callable[[], Labels]]


def by_columns(taxonomy: Taxonomy, files: Sequence[Path]) -> Labeller:
    known: list[dict[str, int]] = [{} for _ in taxonomy.axes]

    def label_id(document: Document, number: int) -> int | None:
        value = document.values[number]
        if value is None:
            return None
        if str(value) not in known[number]:
            axis, place = list(taxonomy.axes.values())[number], f"{files[document.file]}, record {document.row}"
            known[number][str(value)] = axis.require(value, place)
        return known[number][str(value)]

    def label(documents: Sequence[Document]) -> Callable[[], Labels]:
        ids = [[label_id(document, number) for document in documents] for number in range(len(known))]
        return lambda: ids

    return label


def write_labels(
    path: PathLike, documents: Iterable[Document], labeller: Labeller, part: int, fraction: float, seed: int
) -> Counter[str]:
    counts = Counter(labelled=0, outside_fraction=0, no_label=0)

    def batches() -> Iterator[tuple[list[Document], Callable[[], Labels]]]:
        stream = iter(documents)
        while batch := list(islice(stream, BATCH_DOCUMENTS)):
            inside = scramble(np.array([d.hash[0] for d in batch], np.uint64), "fraction", seed) / 2.0**64 <= fraction
            counts["outside_fraction"] += int((~inside).sum())
            if batch := list(compress(batch, inside)):
                yield batch, labeller(batch)

    def rows() -> Iterator[tuple[int, ...]]:
        for batch, labels in ahead(batches()):
            for d, topic, *formats in zip(batch, *labels(), strict=True):
                if topic is None or None in formats:
                    counts["no_label"] += 1
                else:
                    counts["labelled"] += 1
                    yield part, d.file, d.row, *d.hash, topic, formats[0] if formats else 0, d.characters

    write_keyed(path, frames(rows(), LABELS), LABELS, counts)
    return counts
