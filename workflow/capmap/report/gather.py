"""Read a study's results into the evidence that a report is made from."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from capmap.analysis.carriers import Carriers, find_carriers, near_duplicated
from capmap.analysis.evidence import Evidence, Sampling, Unlearned, from_replicates
from capmap.analysis.lexical import add_counts
from capmap.analysis.replicates import BIN
from capmap.analysis.shortlists import assess_shortlist
from capmap.analysis.statistics import Finding
from capmap.benchmarks.scoring import unanswered
from capmap.files import PathLike, read_json
from capmap.layout import Layout, each
from capmap.plan import ARMS, Plan
from capmap.report.about import cost_of, describe_study, finished_jobs
from capmap.scores import Score
from capmap.study import BINS, Study
from capmap.taxonomy import Taxonomy, load_taxonomy

# The report's share of document text, and the most that one document may take of it.
_TEXT_BYTES = 2_400_000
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


def gather(study: Study, layout: Layout, unlearning: bool, min_documents: int | None = None) -> list[Evidence]:
    """Read each score's evidence. With `min_documents`, it holds no document and no mean of fewer than that many."""
    plan, taxonomy = Plan(study), load_taxonomy(layout.taxonomy)
    replicates = {score.name: pl.read_parquet(layout.of_score(score).replicates) for score in study.mapped}
    lexical = add_counts(pl.read_parquet(layout.lexical_counts.format(shard=shard)) for shard in plan.shards)
    notes = []
    if min_documents:
        occupied = pl.concat(table.select(BIN) for table in replicates.values()).n_unique()
        enough = pl.col("documents").sum().over("benchmark", *BIN) >= min_documents
        replicates = {name: table.filter(enough) for name, table in replicates.items()}
        kept = pl.concat(table.select(BIN) for table in replicates.values()).unique()
        lexical = lexical.filter(pl.col("documents") >= min_documents).join(kept, on=BIN, how="semi")
        notes.append(
            f"This copy is for release. It shows no documents, and leaves out the {occupied - len(kept)}"
            f" of {occupied} bins that have fewer than {min_documents}."
        )
    records = finished_jobs(layout)
    sketching = [one for one in records if one["stage"] == "sketch" and one["job"]["shard"] in plan.shards]
    scored = from_replicates(
        study.name,
        replicates,
        taxonomy,
        design=study.design,
        answers=read_answers(study, layout),
        lexical=lexical,
        skew=read_result(layout.skew),
        unlearned=_unlearned(study, layout, taxonomy) if unlearning else None,
        sampling=Sampling.of(study.sample.docs_per_bin, study.sample.block, sketching),
        about=describe_study(study, layout) | cost_of(records),
        notes=notes,
    )
    carriers = {score.name: _carriers(study, layout, score) for score in study.mapped}
    if min_documents:  # a share is a sum over fewer documents than that
        for found in carriers.values():
            found |= {name: replace(one, table=one.table.with_columns(share=None)) for name, one in found.items()}
    quoted = {} if min_documents else _extreme_documents(study, layout, len(scored[0].bins))
    return [replace(one, carriers=carriers[one.score.name], documents=quoted.get(one.score.name)) for one in scored]


def read_answers(study: Study, layout: Layout) -> dict[str, pl.DataFrame]:
    """For each benchmark, read which of its queries are in the `ranking` half, were `correct` and were `cut`."""
    if study.sketched:
        return {name: pl.read_parquet(layout.answers.format(benchmark=name)) for name in study.benchmarks}
    return {name: unanswered(pl.read_parquet(layout.questions.format(benchmark=name))) for name in study.benchmarks}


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
    tests = read_result(layout.tests, (*_TEXT, "questions"))
    return Unlearned(damage, pairs, tests, arms, baselines, _shortlists(study, layout), study.unlearning.score)


def _shortlists(study: Study, layout: Layout) -> dict[str, list[Finding]]:
    found = defaultdict(list)
    rescored = [name for name in study.targets if not name.endswith(BINS) and study.rescored]
    for name, topic in product(rescored, Plan(study).topics):
        if len(shortlist := pl.read_parquet(layout.shortlist.format(benchmark=name, topic=topic))):
            found[name].append({"topic_id": topic} | assess_shortlist(shortlist, study.unlearning.forget_documents))
    return found


def _carriers(study: Study, layout: Layout, score: Score) -> dict[str, Carriers]:
    shards, found = Plan(study).shards, {}

    def scores(name: str, *columns: str) -> pl.DataFrame:
        paths = each(layout.of_score(score).scores, benchmark=[name], shard=shards)
        return pl.read_parquet(paths, columns=["id", *BIN, *columns], glob=False)

    scored = scores(next(iter(study.benchmarks)))  # every benchmark scores the same documents
    screened = pl.read_parquet(each(layout.screened, shard=shards), glob=False).join(scored, "id")
    screened = screened.select("id", "^holds_.*$", near_duplicates=near_duplicated(screened))
    for name in study.benchmarks:
        flags = screened.select("id", "near_duplicates", holds=f"holds_{name}")
        found[name] = find_carriers(scores(name, "projection", "score").join(flags, "id"))
    return found


def _extreme_documents(study: Study, layout: Layout, bins: int) -> dict[str, pl.DataFrame]:
    """By score, find the openings of each bin's extreme documents: fewer and shorter as the report grows."""
    shards, cells = Plan(study).shards, bins * len(study.benchmarks)
    count = 3 if cells <= 1200 else 2 if cells <= 2400 else 1
    value = pl.col("score")

    def extremes(scores: pl.DataFrame, score: Score) -> pl.DataFrame:
        highest, lowest = (value.rank("ordinal", descending=flag).over(BIN) <= count for flag in (True, False))
        return scores.filter((highest & (value > 0)) | (lowest & (value < 0) & score.signed))

    chosen = []
    for score, name in product(study.mapped, study.benchmarks):
        paths = each(layout.of_score(score).scores, benchmark=[name], shard=shards)
        kept = pl.concat(extremes(pl.read_parquet(path, columns=["id", *BIN, "score"]), score) for path in paths)
        chosen.append(extremes(kept, score).with_columns(of=pl.lit(score.name), benchmark=pl.lit(name)))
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
    quoted = scores.join(texts.with_columns(text=openings), on="id").sort("benchmark", *BIN, -value)
    return {score.name: quoted.filter(of=score.name).drop("of") for score in study.mapped}


def _opening(text: str, size: int) -> str:
    whole = " ".join(text.split())
    opening = whole.encode()[:size].decode(errors="ignore")
    return opening if opening == whole else opening + "\N{HORIZONTAL ELLIPSIS}"
