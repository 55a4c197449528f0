"""Each method's scores of a study's documents: (documents, benchmarks), in the order of `read_documents`."""

import logging
from collections.abc import Sequence

import bm25s
import numpy as np
import polars as pl

from capmap.benchmarks.scoring import solved_texts
from capmap.jobs.models import folder_of
from capmap.layout import Layout, each
from capmap.plan import Plan
from capmap.scores import Score
from capmap.study import Study
from capmap.tokens import Encoder

logging.getLogger("bm25s").setLevel(logging.WARNING)

# The best powers from 1 to 8 on the choice half of the subjects.
POWER, POWER_OF_WHOLE_PAGES = 3, 4


def read_scores(study: Study, layout: Layout, score: Score, benchmark: str) -> pl.DataFrame:
    paths = each(layout.of_score(score).scores, benchmark=[benchmark], shard=Plan(study).shards)
    return pl.read_parquet(paths, glob=False).sort("id")


def read_documents(study: Study, layout: Layout) -> pl.DataFrame:
    """Read the documents that the study's first score covers, with their `text` and the `tokens` that it read."""
    texts = pl.read_parquet(each(layout.documents, shard=Plan(study).shards), columns=["id", "text"], glob=False)
    scored = read_scores(study, layout, study.mapped[0], next(iter(study.benchmarks)))
    return scored.select("id", "topic_id", "format_id", "rank", "tokens").join(texts, "id", maintain_order="left")


def every_method(study: Study, layout: Layout, documents: pl.DataFrame) -> dict[str, np.ndarray]:
    """Give the study's own scores, then BM25's: of as much text as the model read, and of whole pages."""
    encoder, texts = Encoder(folder_of(layout, Plan(study).counting_model)), documents["text"].to_list()
    read = encoder.tokenizer.decode_batch([ids.tolist() for ids in encoder.heads(texts, study.sample.max_tokens)])
    methods = {score.name: _stored(study, layout, score, documents) for score in study.mapped}
    methods["BM25"] = bm25(study, layout, read, POWER)
    return methods | {"BM25 of whole pages": bm25(study, layout, texts, POWER_OF_WHOLE_PAGES)}


def _stored(study: Study, layout: Layout, score: Score, documents: pl.DataFrame) -> np.ndarray:
    tables = (read_scores(study, layout, score, name) for name in study.benchmarks)
    return np.column_stack([documents.join(table, "id", maintain_order="left")["score"] for table in tables])


def bm25(study: Study, layout: Layout, texts: Sequence[str], power: int) -> np.ndarray:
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
