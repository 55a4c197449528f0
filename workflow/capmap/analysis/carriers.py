"""Bins that owe their place to a few documents, to near-duplicates, or to the benchmark's own text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from capmap.analysis.maps import Bins, Map
from capmap.analysis.profiles import EXTREME_Z, describe
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Array, Finding
from capmap.corpus.screening import BAND_COLUMNS

CAUSES = {
    "few_documents": "a few documents",
    "near_duplicates": "near-duplicates",
    "benchmark_text": "the benchmark's own text",
}
# The few are this share of a bin at each end. Both ends, so that ordinary noise cancels.
TAIL = 0.01
# Documents carry a bin when they make up this share of its distance from the average bin.
CARRIED_SHARE = 0.5


@dataclass(frozen=True)
class Carriers:
    # By bin and `cause`: its `documents`, and their `share` of the bin's distance. Only where they carry the bin.
    table: pl.DataFrame
    # How many of the sample's documents have a near-duplicate or hold a question, and how many questions are held.
    counts: Finding


def near_duplicated(screened: pl.DataFrame) -> pl.Series:
    """Whether each document agrees in some band with another of its bin."""
    shared = (pl.struct(*BIN, band).is_duplicated() & pl.col(band).is_not_null() for band in BAND_COLUMNS)
    return screened.select(pl.any_horizontal(shared)).to_series()


def find_carriers(documents: pl.DataFrame) -> Carriers:
    """From each document's bin, `projection`, `score`, `near_duplicates` flag, and the questions that it `holds`."""
    centred = documents.with_columns(pl.col("score") - pl.col("score").mean().over("projection"))
    average = centred.group_by(BIN).agg(pl.mean("score"))["score"].mean()
    place, size = pl.col("score").rank("ordinal").over(BIN), pl.len().over(BIN)
    marked = centred.with_columns(
        distance=pl.col("score") - average,
        few_documents=pl.min_horizontal(place, size + 1 - place) <= (TAIL * size).ceil(),
        benchmark_text=pl.col("holds").is_not_null(),
    )
    distance = pl.col("distance")
    table = pl.concat(
        marked.group_by(BIN).agg(
            cause=pl.lit(cause), documents=pl.sum(cause), share=distance.filter(cause).sum() / distance.sum()
        )
        for cause in CAUSES
    )
    counts = {cause: marked[cause].sum() for cause in ("near_duplicates", "benchmark_text")}
    counts["questions_found"] = marked["holds"].explode().drop_nulls().n_unique()
    return Carriers(table.filter(pl.col("share").fill_nan(0) >= CARRIED_SHARE), counts)


def carried_bins(carriers: Carriers, one: Map, bins: Bins, supported: Array) -> list[Finding]:
    """Among the bins that a reader would notice, the most extreme first."""
    noticed = supported | (np.abs(one.z) >= EXTREME_Z)
    rows = [
        describe(one, bins, row["bin"]) | row | {"supported": supported[row["bin"]]}
        for row in bins.locate(carriers.table).iter_rows(named=True)
        if noticed[row["bin"]]
    ]
    return sorted(rows, key=lambda row: (-abs(row["z"]), row["bin"], row["cause"]))
