"""A study's stored scores, mapped under other labels."""

from pathlib import Path

import polars as pl

from capmap.analysis.evidence import from_replicates
from capmap.analysis.replicates import BIN, summarise_study
from capmap.analysis.weighting import estimate_skew, relabel, weigh
from capmap.errors import InputError
from capmap.files import PathLike
from capmap.plan import Plan
from capmap.report.gather import read_answers, read_result
from capmap.reuse import relabelling
from capmap.reuse.result import Result
from capmap.reuse.studies import finished, open_study, read_sample
from capmap.scores import Score
from capmap.taxonomy import load_taxonomy


def regroup(
    results: PathLike,
    topic: str | None = None,
    format: str | None = None,
    table: PathLike | None = None,
    taxonomy: PathLike | None = None,
    embedding: str | None = None,
) -> Result:
    """By fields of the corpus or of `table`; or, given only `taxonomy`, by the nearest of its descriptions."""
    study, layout = open_study(results)
    sample = weigh(read_sample(study, layout), read_result(finished(layout.skew)))
    given = load_taxonomy(taxonomy) if taxonomy else None
    if (topic or table) and not embedding:
        second = format or ("format" if given and "format" in given.axes else None)
        fields = [topic or "topic", *filter(None, [second])]
        labels, axes = relabelling.by_fields(study, layout, sample, fields, Path(table) if table else None, given)
    elif given and not (topic or format or table):
        labels, axes = relabelling.by_descriptions(study, layout, given, embedding or study.labels.embedding), given
    else:
        raise InputError("Say where the new labels come from: --topic FIELD, --table FILE, or --taxonomy FILE alone.")

    labelled = relabel(sample, labels)
    weights = labelled.select("id", *BIN, "weight")

    def scores(score: Score, name: str, shard: int) -> pl.DataFrame:
        path = layout.of_score(score).scores.format(benchmark=name, shard=shard)
        return relabel(pl.read_parquet(finished(path)), weights)

    scored = from_replicates(
        f"{study.name}, regrouped",
        summarise_study(scores, study, Plan(study).shards),
        axes,
        design=study.design,
        answers=read_answers(study, layout),
        skew=estimate_skew(labelled),
        notes=_notes(sample["weight"], labelled["weight"]),
    )
    return Result(scored)


def _notes(sampled: pl.Series, labelled: pl.Series) -> list[str]:
    weights = labelled.to_numpy()
    notes = [
        f"Each document is weighted by how many of the corpus it stands for, so these {len(weights):,} are worth "
        f"about {weights.sum() ** 2 / (weights**2).sum():,.0f} drawn at random. The bins' sizes are estimates."
    ]
    if lost := len(sampled) - len(labelled):
        notes.append(
            f"{lost:,} of the {len(sampled):,} sampled documents have no new label and are left out. "
            f"They stand for {1 - weights.sum() / sampled.sum():.0%} of the corpus."
        )
    return notes
