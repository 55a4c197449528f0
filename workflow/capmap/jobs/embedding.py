"""The jobs that embed documents and queries, for similarity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from capmap.ahead import ahead
from capmap.attribution.store import to_int8, write_tensors
from capmap.benchmarks.scoring import solved_texts
from capmap.jobs.models import fetched, folder_of, hardware_of, speed
from capmap.jobs.scoring import contents_of, write_whitening
from capmap.layout import Layout
from capmap.progress import progress
from capmap.study import Study

# The centre is the mean of this many documents of the curvature sample, at most.
CENTRE_DOCUMENTS = 1024
BATCH_TEXTS = 1024


def _embed(study: Study, layout: Layout, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Return unit vectors, shaped as sketches of one layer are, each text's tokens, and the job's counts."""
    if not texts:  # no bin reaches this shard's ranks
        return np.zeros((0, 1, 1), np.float32), np.zeros(0, np.int32), {"embedded": 0}

    from capmap.engine.text_models import Embedder

    embedder = Embedder(folder_of(layout, "similarity"), hardware_of(study), study.sample.max_tokens)
    vectors, tokens = [], list[int]()
    batches = (texts[first : first + BATCH_TEXTS] for first in range(0, len(texts), BATCH_TEXTS))
    with progress("Embedding", len(texts), "texts") as bar:
        for sequences in ahead(map(embedder.tokenize, batches)):
            vectors.append(embedder.embed(sequences))
            tokens += map(len, sequences)
            bar.update(len(sequences))
    return np.vstack(vectors)[:, None], np.array(tokens, np.int32), {"embedded": len(texts)} | speed(embedder)


def _origin(layout: Layout) -> dict[str, str]:
    return {"embedding_model": fetched(layout, "similarity")["fingerprint"]}


def _store(study: Study, layout: Layout, texts: Sequence[str], path: str, origin: dict[str, str]) -> dict[str, Any]:
    vectors, tokens, counts = _embed(study, layout, texts)
    values, scales = to_int8(vectors)
    tensors = {"rows.0": np.arange(len(texts)), "values.0": values, "scales.0": scales, "tokens": tokens}
    write_tensors(path, tensors, {"origin": origin | _origin(layout), "projections": 1})
    return counts


def embed(study: Study, layout: Layout, shard: int) -> dict[str, Any]:
    documents = pl.read_parquet(layout.documents.format(shard=shard), columns=["id", "text"])
    path = layout.embeddings.format(shard=shard)
    return _store(study, layout, documents["text"].to_list(), path, contents_of(documents))


def embed_queries(study: Study, layout: Layout, benchmark: str) -> dict[str, Any]:
    texts = solved_texts(pl.read_parquet(layout.questions.format(benchmark=benchmark)))
    return _store(study, layout, texts, layout.query_embeddings.format(benchmark=benchmark), {})


def centre_embeddings(study: Study, layout: Layout) -> dict[str, Any]:
    documents = pl.read_parquet(layout.curvature_documents, columns=["id", "text"]).sort("id").head(CENTRE_DOCUMENTS)
    vectors, _, counts = _embed(study, layout, documents["text"].to_list())
    write_whitening(layout.centre, {"centre.0": vectors.mean(axis=0)}, _origin(layout), layers=["embedding"])
    return counts
