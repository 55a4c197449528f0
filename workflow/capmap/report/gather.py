"""Read a study's results into the evidence that a report is made from."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from capmap.analysis.carriers import Carriers, find_carriers, near_duplicated
from capmap.analysis.evidence import Evidence, Sampling, Unlearned
from capmap.analysis.lexical import add_counts
from capmap.analysis.maps import Bins, maps_from_replicates
from capmap.analysis.replicates import BIN
from capmap.analysis.shortlists import assess_shortlist
from capmap.analysis.statistics import Finding
from capmap.files import PathLike, read_json
from capmap.layout import Layout, each
from capmap.plan import ARMS, Plan
from capmap.report.about import cost_of, describe_study, finished_jobs
from capmap.study import BINS, Study
from capmap.taxonomy import Taxonomy, load_taxonomy

# The report's share of document text, and the most that one document may take of it.
_TEXT_BYTES = 3_000_000
_SNIPPET_BYTES = 420

_TEXT = ("benchmark", "evaluated", "topic", "format", "arm", "test", "measure", "reason")
_WHOLE = (*BIN, "seed", "n", "documents")
_ARM: dict[str, Any] = {
    "status": pl.String,
    "reason": pl.String,
    "documents": pl.Int64,
    "steps": pl.Int64,
    "stop": pl.String,
    "formats": pl.List(pl.Int64),
}


def gather(study: Study, layout: Layout, unlearning: bool, min_documents: int | None = None) -> Evidence:
    """With `min_documents`, the evidence holds no document and no mean of fewer than that many."""
    plan, taxonomy = Plan(study), load_taxonomy(layout.taxonomy)
    replicates = pl.read_parquet(layout.replicates)
    lexical = add_counts(pl.read_parquet(layout.lexical_counts.format(shard=shard)) for shard in plan.shards)
    notes = []
    if min_documents:
        occupied = replicates.n_unique(BIN)
        replicates = replicates.filter(pl.col("documents").sum().over("benchmark", *BIN) >= min_documents)
        lexical = lexical.filter(pl.col("documents") >= min_documents).join(replicates, on=BIN, how="semi")
        notes.append(
            f"This copy is for release. It shows no documents, and leaves out the {occupied - replicates.n_unique(BIN)}"
            f" of {occupied} bins that have fewer than {min_documents}."
        )
    bins, records = Bins(replicates, taxonomy), finished_jobs(layout)
    carriers = _carriers(study, layout)
    if min_documents:  # a share is a sum over fewer documents than that
        carriers = {name: replace(one, table=one.table.with_columns(share=None)) for name, one in carriers.items()}
    sketching = [one for one in records if one["stage"] == "sketch" and one["job"]["shard"] in plan.shards]
    return Evidence(
        name=study.name,
        bins=bins,
        maps=maps_from_replicates(replicates, bins, list(study.benchmarks)),
        design=study.design,
        replicates=replicates,
        answers={name: pl.read_parquet(layout.answers.format(benchmark=name)) for name in study.benchmarks},
        lexical=lexical,
        skew=read_result(layout.skew),
        unlearned=_unlearned(study, layout, taxonomy) if unlearning else None,
        documents=None if min_documents else _extreme_documents(study, layout, len(bins)),
        carriers=carriers,
        sampling=Sampling.of(study.sample.docs_per_bin, study.sample.block, sketching),
        about=describe_study(study, layout) | cost_of(records),
        notes=notes,
    )


def read_result(path: PathLike, text: tuple[str, ...] = _TEXT) -> pl.DataFrame:
    # Inference would read a benchmark called 007 as a number, and an empty column as text.
    table = pl.read_csv(path, infer_schema=False)
    return table.cast({name: pl.Int64 if name in _WHOLE else pl.Float64 for name in table.columns if name not in text})


def arm_folders(study: Study, layout: Layout) -> list[tuple[Finding, Path]]:
    plan = Plan(study)
    arms = product(study.targets, plan.topics, study.unlearning.seeds, ARMS)
    keys = ("benchmark", "topic_id", "seed", "arm")
    return [(dict(zip(keys, arm, strict=True)), plan.arm_folder(layout, *arm)) for arm in arms]


def _unlearned(study: Study, layout: Layout, taxonomy: Taxonomy) -> Unlearned:
    damage, pairs = (
        table.with_columns(topic=pl.Series(taxonomy.topics.names).gather(table["topic_id"]))
        for table in map(read_result, (layout.damage, layout.pairs))
    )
    arms = pl.DataFrame(
        [read_json(folder / "arm.json") | key for key, folder in arm_folders(study, layout)],
        schema={"benchmark": pl.String, "topic_id": pl.Int64, "seed": pl.Int64, "arm": pl.String, **_ARM},
    )
    baselines = pl.concat(
        pl.read_parquet(layout.baseline.format(evaluated=name))
        .filter(~pl.col("ranking"))
        .select(
            benchmark=pl.lit(name),
            questions=pl.len(),
            accuracy=100 * pl.col("correct").mean(),
            log_prob=pl.col("log_prob").cast(pl.Float64).mean(),
        )
        for name in study.benchmarks
    )
    return Unlearned(
        damage, pairs, read_result(layout.tests, (*_TEXT, "questions")), arms, baselines, _shortlists(study, layout)
    )


def _shortlists(study: Study, layout: Layout) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    rescored = [name for name in study.targets if not name.endswith(BINS) and study.attribution.projections > 1]
    for name, topic in product(rescored, Plan(study).topics):
        if len(shortlist := pl.read_parquet(layout.shortlist.format(benchmark=name, topic=topic))):
            found[name].append({"topic_id": topic} | assess_shortlist(shortlist, study.unlearning.forget_documents))
    return found


def _carriers(study: Study, layout: Layout) -> dict[str, Carriers]:
    shards, found = Plan(study).shards, {}

    def scores(name: str, *columns: str) -> pl.DataFrame:
        paths = each(layout.scores, benchmark=[name], shard=shards)
        return pl.read_parquet(paths, columns=["id", *BIN, *columns], glob=False)

    scored = scores(next(iter(study.benchmarks)))  # every benchmark scores the same documents
    screened = pl.read_parquet(each(layout.screened, shard=shards), glob=False).join(scored, "id")
    screened = screened.select("id", "^holds_.*$", near_duplicates=near_duplicated(screened))
    for name in study.benchmarks:
        flags = screened.select("id", "near_duplicates", holds=f"holds_{name}")
        found[name] = find_carriers(scores(name, "projection", "score").join(flags, "id"))
    return found


def _extreme_documents(study: Study, layout: Layout, bins: int) -> pl.DataFrame:
    """The openings of each bin's highest- and lowest-scoring documents, fewer and shorter as the report grows."""
    shards, cells = Plan(study).shards, bins * len(study.benchmarks)
    count = 3 if cells <= 1200 else 2 if cells <= 2400 else 1
    score = pl.col("score")

    def extremes(scores: pl.DataFrame) -> pl.DataFrame:
        highest, lowest = (score.rank("ordinal", descending=flag).over(BIN) <= count for flag in (True, False))
        return scores.filter((highest & (score > 0)) | (lowest & (score < 0)))

    chosen = []
    for name in study.benchmarks:
        paths = (layout.scores.format(benchmark=name, shard=shard) for shard in shards)
        kept = pl.concat(extremes(pl.read_parquet(path, columns=["id", *BIN, "score"])) for path in paths)
        chosen.append(extremes(kept).with_columns(benchmark=pl.lit(name)))
    scores = pl.concat(chosen)
    texts = pl.concat(
        pl.scan_parquet(layout.documents.format(shard=shard))
        .join(scores.lazy(), on="id", how="semi")
        .select("id", pl.col("text").str.head(4 * _SNIPPET_BYTES))
        .collect()
        for shard in shards
    )
    size = min(_SNIPPET_BYTES, _TEXT_BYTES // max(len(texts), 1))
    openings = pl.Series([_opening(text, size) for text in texts["text"]], dtype=pl.String)
    return scores.join(texts.with_columns(text=openings), on="id").sort("benchmark", *BIN, -score)


def _opening(text: str, size: int) -> str:
    whole = " ".join(text.split())
    opening = whole.encode()[:size].decode(errors="ignore")
    return opening if opening == whole else opening + "\N{HORIZONTAL ELLIPSIS}"
