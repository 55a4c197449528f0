"""Each method's scores of a study's documents: (documents, benchmarks), in the order of `read_documents`."""

import logging
from collections.abc import Sequence

import bm25s
import numpy as np
import polars as pl

from capmap.benchmarks.scoring import solved_texts
from capmap.layout import Layout, each
from capmap.plan import Plan
from capmap.scores import Score
from capmap.study import Study

logging.getLogger("bm25s").setLevel(logging.WARNING)

# Chosen on the choice half of the subjects, among 1, 2, 3 and 4.
BM25_POWER = 2


def read_scores(study: Study, layout: Layout, score: Score, benchmark: str) -> pl.DataFrame:
    paths = each(layout.of_score(score).scores, benchmark=[benchmark], shard=Plan(study).shards)
    return pl.read_parquet(paths, glob=False).sort("id")


def read_documents(study: Study, layout: Layout) -> pl.DataFrame:
    """Read the documents that the study's first score covers, with their `text` and the `tokens` that it read."""
    texts = pl.read_parquet(each(layout.documents, shard=Plan(study).shards), columns=["id", "text"], glob=False)
    scored = read_scores(study, layout, study.mapped[0], next(iter(study.benchmarks)))
    return scored.select("id", "topic_id", "format_id", "rank", "tokens").join(texts, "id", maintain_order="left")


def stored(study: Study, layout: Layout, score: Score, documents: pl.DataFrame) -> np.ndarray:
    tables = (read_scores(study, layout, score, name) for name in study.benchmarks)
    return np.column_stack([documents.join(table, "id", maintain_order="left")["score"] for table in tables])


def bm25(study: Study, layout: Layout, texts: Sequence[str], power: float = BM25_POWER) -> np.ndarray:
    """Give every question one vote, shared among the documents by a power of their scores."""
    index, columns = bm25s.BM25(), []
    index.index(_words(texts), show_progress=False)
    for name in study.benchmarks:
        asked = _words(solved_texts(pl.read_parquet(layout.questions.format(benchmark=name))))
        votes = np.array([index.get_scores(words) for words in asked if words]) ** power
        columns.append((votes / votes.sum(axis=1, keepdims=True).clip(min=1e-30)).mean(axis=0))
    return np.column_stack(columns)


def _words(texts: Sequence[str]) -> list[list[str]]:
    return bm25s.tokenize(list(texts), stopwords="en", return_ids=False, show_progress=False)
