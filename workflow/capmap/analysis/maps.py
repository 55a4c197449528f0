"""A benchmark's map: each bin's mean score, its z and its error. docs/statistics.md gives the formulas."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import (
    Array,
    Finding,
    adjust,
    average,
    margin,
    skewness,
    spread,
    standardise,
    two_sided_p,
    upper_margin,
)
from capmap.taxonomy import Taxonomy


class Bins:
    """The occupied bins, in the order that every map's arrays share."""

    def __init__(self, table: pl.DataFrame, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        self.ids = table.select(pl.col(BIN).cast(pl.Int64)).unique().sort(BIN)
        self.topic, self.format = (self.ids[column].to_numpy() for column in BIN)
        self.table = name_bins(self.ids, taxonomy)

    def __len__(self) -> int:
        return len(self.ids)

    def locate(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows of a table that lie in these bins, with their position as `bin`."""
        return table.with_columns(pl.col(BIN).cast(pl.Int64)).join(self.ids.with_row_index("bin"), on=BIN)

    def align(self, table: pl.DataFrame, column: str) -> Array:
        """A column with a row for each bin, as an array."""
        values = np.full(len(self), np.nan)
        if column in table.columns:
            rows = self.locate(table)
            values[rows["bin"].to_numpy()] = rows[column].cast(pl.Float64).to_numpy()
        return values

    def describe(self, position: int) -> Finding:
        row = self.table.row(position, named=True)
        name = f"{row['topic']} \N{MULTIPLICATION SIGN} {row['format']}"
        return {"bin": position, **row, "name": name if len(self.taxonomy.formats) > 1 else row["topic"]}


def name_bins(table: pl.DataFrame, taxonomy: Taxonomy) -> pl.DataFrame:
    return table.with_columns(
        topic=pl.Series(taxonomy.topics.names).gather(table["topic_id"]),
        format=pl.Series(taxonomy.formats.names).gather(table["format_id"]),
    )


@dataclass(frozen=True, eq=False)
class Cells:
    """Arrays of bins x replicates, 0 where a bin has no document."""

    means: Array
    documents: Array
    # Scaled residuals: the covariance of two means' errors is the dot product of their rows, across maps too.
    # The last column is the drift.
    errors: Array
    # Whether the replicates are independent projections, rather than folds under one.
    projected: bool
    # The part of each bin's squared error that more documents would remove, where that can be told.
    document_noise: Array
    # Each bin's topic and format.
    grid: tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Map:
    mean: Array
    documents: Array
    se: Array
    replicates: Array
    cells: Cells | None = None
    # Whether a few documents score far above the rest, as they do under any score that has no sign.
    long_tailed: bool = False

    @cached_property
    def z(self) -> Array:
        return standardise(self.mean)

    @cached_property
    def sd(self) -> float:
        return spread(self.mean)

    @property
    def has_errors(self) -> bool:
        """False for a bare table. A study's own map is always judged, even with one document a bin."""
        return self.cells is not None or bool(np.isfinite(self.se).any())

    @property
    def errors_from(self) -> str:
        return "table" if self.cells is None else "projections" if self.cells.projected else "documents"

    @cached_property
    def freedom(self) -> Array:
        return np.where(self.replicates > 1, self.replicates - 1, np.nan)

    @cached_property
    def skew(self) -> Array | float:
        return skewness(self.cells.errors[:, :-1], self.freedom) if self.cells and self.long_tailed else 0.0

    @cached_property
    def z_low(self) -> Array:
        return self.z - margin(self.se, self.freedom) / self.sd

    @cached_property
    def z_high(self) -> Array:
        return self.z + upper_margin(self.se, self.freedom, self.skew) / self.sd

    @cached_property
    def p(self) -> Array:
        """Two-sided, for "this bin's mean is the average bin's"."""
        se = np.where(self.se > 0, self.se, np.nan)
        return two_sided_p(self.z * self.sd / se, self.freedom, self.skew)

    @cached_property
    def p_bh(self) -> Array:
        return adjust(self.p)


def map_from_table(rows: pl.DataFrame, bins: Bins) -> Map:
    """From one benchmark's rows of a bin table. An error with no count of replicates is taken as normal."""
    mean, documents, se, replicates = (bins.align(rows, name) for name in ("mean", "documents", "se", "replicates"))
    return Map(mean, documents, se, np.where(np.isnan(replicates), np.inf, replicates))


def map_from_replicates(rows: pl.DataFrame, bins: Bins, column: str = "mean", long_tailed: bool = False) -> Map:
    """From one benchmark's replicates: topic_id, format_id, projection, documents and mean."""
    turn = "replicate" if "replicate" in rows.columns else "projection"
    rows = bins.locate(rows.drop_nulls(column))
    place = rows["bin"].to_numpy(), rows[turn].to_numpy()

    def grid(name: str) -> Array:
        values = np.zeros((len(bins), place[1].max(initial=0) + 1))
        values[place] = rows[name].fill_null(0).to_numpy()
        return values

    means, counts = grid(column), grid("documents")
    documents = np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)
    replicates = (counts > 0).sum(axis=1)
    known = (replicates > 1) & ((replicates > 0).sum() > 1)
    weighted = "weight" in rows.columns
    weights, effective = (grid("weight"), grid("effective")) if weighted else (counts, counts)
    errors = _errors(means, weights, weighted)
    if weighted:  # a few heavy replicates leave fewer degrees of freedom than their number suggests
        even = weights.sum(axis=1) ** 2 / np.maximum((weights**2).sum(axis=1), 1e-300)
        replicates = np.where(replicates > 1, np.maximum(even.round(), 2), replicates)

    document_noise = np.full(len(bins), np.nan)
    if "variance" in rows.columns:
        freedom = np.maximum(counts - 1, 0)
        pooled = np.where(freedom.any(axis=1), freedom.sum(axis=1), np.nan)
        document_noise = (grid("variance") * freedom).sum(axis=1) / pooled / documents
    return Map(
        mean=(means * weights).sum(axis=1) / np.where(np.isnan(documents), np.nan, weights.sum(axis=1)),
        documents=documents,
        se=np.where(known, np.linalg.norm(errors, axis=1), np.nan),
        replicates=replicates,
        long_tailed=long_tailed,
        cells=Cells(
            means, effective, errors, rows["projection"].n_unique() > 1, document_noise, (bins.topic, bins.format)
        ),
    )


def _errors(means: Array, counts: Array, weighted: bool) -> Array:
    """Residuals of `mean = bin + replicate`. A projection shifts all bins alike, and that is no error in z."""
    within_bin = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    present = counts > 0
    shift = np.zeros(means.shape[1])
    # One pass is exact when every bin has every replicate; bins that fall short need a few.
    for _ in range(30):
        level = ((means - shift) * within_bin).sum(axis=1, keepdims=True)
        shift = ((means - level) * present).sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    residuals = means - shift - ((means - shift) * within_bin).sum(axis=1, keepdims=True)
    residuals[np.abs(residuals) < 1e-12 * np.abs(means).max(initial=0)] = 0
    freedom = np.maximum(present.sum(axis=1, keepdims=True) - 1, 1)
    # A short bin meets only the first projections, so their shifts stay in its plain mean.
    drift = np.where(present.any(axis=1), within_bin @ shift, np.nan)
    drift = np.nan_to_num(drift - average(drift))
    # Under sampling weights, a heavy replicate is no more precise than a light one.
    scale = within_bin / np.sqrt(np.maximum(1 - within_bin, 1e-12)) if weighted else np.sqrt(within_bin / freedom)
    return np.column_stack([residuals * scale, drift])


def map_table(maps: dict[str, Map], bins: Bins) -> pl.DataFrame:
    """Make the rows of a score's table, such as reliance.csv."""
    tables = []
    for name, one in maps.items():
        table = bins.table.with_columns(
            benchmark=pl.lit(name),
            documents=one.documents,
            mean=one.mean,
            se=one.se,
            z=one.z,
            z_low=one.z_low,
            z_high=one.z_high,
            p=one.p,
            p_bh=one.p_bh,
            replicates=one.replicates,
        ).fill_nan(None)
        tables.append(
            table.drop_nulls("mean").with_columns(
                pl.col("documents", "replicates").cast(pl.Int64, strict=False),
                se_from=pl.when(pl.col("se").is_not_null()).then(pl.lit(one.errors_from)),
            )
        )
    return pl.concat(tables)
