"""From documents' scores to each bin's mean under each projection: the replicates of a map."""

from collections.abc import Callable, Iterable, Sequence

import polars as pl

from capmap.scores import Score
from capmap.study import Study

BIN = ["topic_id", "format_id"]

# With one projection, documents take turns among this many replicates instead.
FOLDS = 64

AVERAGED = {
    "mean": "score",
    "mean_ranking": "score_ranking",
    "mean_right": "score_right",
    "mean_wrong": "score_wrong",
    "tokens": "tokens",
    "loss": "loss",
}
_CELL = [*BIN, "projection", "replicate"]


def summarise(shards: Iterable[pl.DataFrame], projections: int) -> pl.DataFrame:
    """One benchmark's replicates. Only sums outlive a shard, so memory does not grow with the sample.

    Where scores have a `weight`, the means are weighted. A replicate then has its total `weight`, and the number of
    equally weighted documents that would be as precise, `effective`, in place of a `variance`.
    """
    sums = pl.concat(_sum(scores, projections) for scores in shards).group_by(_CELL).agg(_total(pl.all()))
    documents = pl.col("documents")
    if "weight" in sums.columns:
        weight = pl.col("weight")
        means = ((pl.col(name) / weight).fill_nan(None) for name in AVERAGED)
        return sums.select(*_CELL, documents, *means, weight, effective=weight**2 / pl.col("squares")).sort(_CELL)
    scatter = (pl.col("squares") - pl.col("mean") ** 2 / documents).clip(lower_bound=0)
    return sums.select(
        *_CELL,
        documents,
        *((pl.col(name) / documents).fill_nan(None) for name in AVERAGED),
        variance=pl.when(documents > 1).then(scatter / (documents - 1)),
    ).sort(_CELL)


def summarise_study(
    scores: Callable[[Score, str, int], pl.DataFrame], study: Study, shards: Sequence[int]
) -> dict[str, pl.DataFrame]:
    """Make the replicates of each of a study's scores. `scores` reads one benchmark's in one shard."""

    def of_benchmark(score: Score, name: str) -> pl.DataFrame:
        projections = study.attribution.projections if score.gradients else 1
        replicates = summarise((scores(score, name, shard) for shard in shards), projections)
        return replicates.select(pl.lit(name).alias("benchmark"), pl.all())

    return {score.name: pl.concat(of_benchmark(score, name) for name in study.benchmarks) for score in study.mapped}


def _total(values: pl.Expr) -> pl.Expr:
    """Sorted first, so that not even the last bit depends on the order of rows or threads."""
    return values.sort().sum()


def _sum(scores: pl.DataFrame, projections: int) -> pl.DataFrame:
    replicate = pl.col("projection") if projections > 1 else pl.col("rank") % FOLDS
    # A sum would read null as 0, and NaN carries "this half has no queries" through it.
    values = {name: pl.col(column).cast(pl.Float64).fill_null(float("nan")) for name, column in AVERAGED.items()}
    squared = "mean"
    if "weight" in scores.columns:
        values = {name: value * pl.col("weight") for name, value in values.items()} | {"weight": pl.col("weight")}
        squared = "weight"
    return (
        scores.select(pl.col(*BIN, "projection").cast(pl.Int64), replicate=replicate.cast(pl.Int64), **values)
        .group_by(_CELL)
        .agg(_total(pl.col(*values)), documents=pl.len().cast(pl.Int64), squares=_total(pl.col(squared) ** 2))
    )
