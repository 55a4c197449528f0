"""Shortlists, forget sets, their controls, and the retain set."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from capmap.shuffling import keys, seed_of
from capmap.study import Unlearning

# A control is drawn from the documents whose length is within this share of its target's, or else from the nearest.
CALIPER = 0.05


def too_few(available: int, settings: Unlearning) -> str | None:
    """Why a topic with this many scored documents cannot be unlearned, if it cannot."""
    needed = settings.forget_documents * (2 if settings.control == "matched" else 1)
    if available >= needed:
        return None
    return f"the topic has {available} sampled documents, and a pair needs {needed}"


def leading(scores: pl.DataFrame, column: str, count: int) -> pl.DataFrame:
    return scores.sort(column, "id", descending=[True, False]).head(count)


def shortlist(scores: pl.DataFrame, settings: Unlearning) -> pl.DataFrame:
    size = max(math.ceil(settings.shortlist * len(scores)), 5 * settings.forget_documents)
    return leading(scores, "score_ranking", 0 if too_few(len(scores), settings) else size)


def chances(by_projection: np.ndarray, shortlisted: pl.DataFrame, scores: pl.DataFrame) -> np.ndarray:
    """The share of projections under which each shortlisted document would have made the list."""
    cut = shortlisted["score_ranking"].to_numpy().min(initial=np.inf) if len(shortlisted) < len(scores) else -np.inf
    return np.maximum((by_projection >= cut).sum(axis=1), 1) / by_projection.shape[1]


def leading_formats(scores: pl.DataFrame, settings: Unlearning) -> list[int]:
    """Of one topic. One bin is always left for the control."""
    bins = scores.group_by("format_id").agg(pl.col("score_ranking").sort().mean(), pl.len())
    bins = bins.sort("score_ranking", "format_id", descending=[True, False])
    enough = (bins["len"].cum_sum() < settings.forget_documents).sum() + 1
    return bins["format_id"][: min(max(settings.leading_bins, int(enough)), len(bins) - 1)].to_list()


def bin_pair(
    scores: pl.DataFrame, formats: list[int], count: int, max_tokens: int, *purpose: object
) -> tuple[dict[str, list[str]], str | None]:
    """Each arm's documents, at random from these bins of a topic and matched from its others; or why it has none."""
    chosen = pl.col("format_id").is_in(formats)
    inside, outside = scores.filter(chosen), scores.filter(~chosen)
    for which, documents in ("chosen", inside), ("other", outside):
        if len(documents) < count:
            return {}, f"the topic's {which} bins have {len(documents)} sampled documents, and an arm needs {count}"
    targets = at_random([inside], count, "bins", *purpose)
    return {
        "influence": targets["id"].to_list(),
        "random": matched_control(targets, outside, max_tokens, *purpose),
    }, None


def matched_control(targets: pl.DataFrame, topic: pl.DataFrame, max_tokens: int, *purpose: object) -> list[str]:
    """As many of the topic's other documents, at random, with the lengths that the targets are trained at."""
    pool = topic.filter(~pl.col("id").is_in(targets["id"].to_list())).sort("id")
    lengths = np.minimum(pool["tokens"].to_numpy(), max_tokens).astype(float)
    generator = np.random.default_rng(seed_of("control", *purpose))
    chosen = []
    for length in np.minimum(targets["tokens"].to_numpy(), max_tokens):
        gaps = np.abs(lengths - length)
        chosen.append(int(generator.choice(np.flatnonzero(gaps <= max(CALIPER * length, gaps.min())))))
        lengths[chosen[-1]] = np.inf
    return pool["id"].gather(chosen).to_list()


def at_random(batches: Iterable[pl.DataFrame], each_topic: int, *purpose: object) -> pl.DataFrame:
    """A seeded draw from each topic, holding one batch at a time."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        drawn = pl.concat([*held, batch.with_columns(key=keys(batch["id"], *purpose))]).sort("key")
        held = [drawn.filter(pl.int_range(pl.len()).over("topic_id") < each_topic)]
    return held[0].drop("key")
