"""Each method's map of a world: (runs, benchmarks, bins)."""

import logging
from pathlib import Path
from typing import Any

import bm25s
import numpy as np
import polars as pl

from capmap.analysis.replicates import BIN
from capmap.attribution.whitening import whitened
from capmap.engine.hardware import choose_hardware
from capmap.engine.text_models import Embedder
from capmap.hub import fetch_model
from capmap.layout import Layout
from capmap.scores import INFLUENCE, Score
from capmap.study import Labels
from validation.precision import by_bin
from validation.scoring import Sketched

logging.getLogger("bm25s").setLevel(logging.WARNING)


def study_map(layout: Layout, score: Score = INFLUENCE) -> np.ndarray:
    """As the workflow wrote it."""
    benchmarks = pl.read_csv(layout.of_score(score).table).partition_by("benchmark")
    return np.array([[rows.sort(BIN)["mean"] for rows in benchmarks]])


def one_projection(scores: np.ndarray) -> np.ndarray:
    """The paper's recipe, once with each projection."""
    return scores.mean(axis=2).transpose(2, 0, 1)


def variants(sketched: Sketched) -> dict[str, np.ndarray]:
    """Other scores from the same sketches, with documents taking their turns as in the study."""
    documents = sketched.documents
    turns = (documents["rank"] % sketched.study.attribution.projections).to_numpy()
    choices: dict[str, dict[str, Any]] = {
        "documents not of unit length": {"documents": whitened},
        "nothing of unit length": {"documents": whitened, "queries": whitened},
        **{f"damping {damping:g}": {"damping": damping} for damping in (0.001, 0.01, 1, 100)},
    }
    own = {name: sketched.scores(**choice)[:, np.arange(len(turns)), turns] for name, choice in choices.items()}
    return {name: _bin_means(documents, scores) for name, scores in own.items()}


def _bin_means(documents: pl.DataFrame, scores: np.ndarray) -> np.ndarray:
    return by_bin(documents, scores[..., None]).mean(axis=(2, 3))[None]


def bm25(documents: pl.DataFrame, questions: list[pl.Series]) -> np.ndarray:
    """`questions` holds each benchmark's, with their answers."""
    index = bm25s.BM25()
    index.index(documents["text"].str.split(" ").to_list(), show_progress=False)
    scores = [np.mean([index.get_scores(text.split()) for text in texts], axis=0) for texts in questions]
    return _bin_means(documents, np.array(scores))


def embedding(documents: pl.DataFrame, questions: list[pl.Series]) -> np.ndarray:
    embedder = Embedder(Path(fetch_model(Labels().embedding)["path"]), choose_hardware(), Labels().max_tokens)
    vectors, *asked = (embedder.embed(embedder.tokenize(texts.to_list())) for texts in (documents["text"], *questions))
    return _bin_means(documents, np.array([vectors @ each.mean(axis=0) for each in asked]))
