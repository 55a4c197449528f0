"""The jobs downstream of the scores. Each imports what it needs, so that it starts fast."""

from itertools import product
from pathlib import Path

import polars as pl

from capmap.errors import InputError
from capmap.files import read_json, write_parquet
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.report.text import write_csv
from capmap.scores import Score
from capmap.stages import Shaping, job_name, jobs_of, settings_of, stages_between
from capmap.study import Study
from capmap.taxonomy import load_taxonomy


def aggregate(study: Study, layout: Layout) -> None:
    from capmap.analysis.evidence import from_replicates
    from capmap.analysis.maps import map_table
    from capmap.analysis.replicates import summarise_study

    def scores(score: Score, name: str, shard: int) -> pl.DataFrame:
        return pl.read_parquet(layout.of_score(score).scores.format(benchmark=name, shard=shard))

    replicates = summarise_study(scores, study, Plan(study).shards)
    layout.drop_other_maps(study.scores)
    for one in from_replicates(study.name, replicates, load_taxonomy(layout.taxonomy)):
        write_parquet(layout.of_score(one.score).replicates, replicates[one.score.name])
        write_csv(layout.of_score(one.score).table, map_table(one.maps, one.bins))


def count_words(study: Study, layout: Layout, shard: int) -> None:
    from capmap.analysis import lexical

    documents = pl.read_parquet(layout.documents.format(shard=shard), columns=["topic_id", "format_id", "text"])
    write_parquet(layout.lexical_counts.format(shard=shard), lexical.count_words(documents))


def screen(study: Study, layout: Layout, shard: int) -> None:
    from capmap.corpus import screening

    documents = pl.read_parquet(layout.documents.format(shard=shard), columns=["id", "text"])
    benchmarks = {name: pl.read_parquet(layout.questions.format(benchmark=name)) for name in study.benchmarks}
    write_parquet(layout.screened.format(shard=shard), screening.screen(documents, benchmarks))


def test(study: Study, layout: Layout) -> None:
    from capmap.analysis.damage import arm_damage, pair_up
    from capmap.analysis.paired import paired_tests

    topics = pl.Series("topic", load_taxonomy(layout.taxonomy).topics.names)
    tables = []
    for name, seed, evaluated in product(study.targets, study.unlearning.seeds, study.benchmarks):
        path = layout.evaluation.format(benchmark=name, seed=seed, evaluated=evaluated)
        arms = arm_damage(pl.read_parquet(layout.baseline.format(evaluated=evaluated)), pl.read_parquet(path), path)
        keys = {"benchmark": pl.lit(name), "seed": pl.lit(seed, pl.Int64), "evaluated": pl.lit(evaluated)}
        tables.append(arms.with_columns(topics.gather(arms["topic_id"]), **keys))
    first = "benchmark", "topic", "seed", "arm", "evaluated"
    damage = pl.concat(tables).select(*first, pl.exclude(first))
    pairs = pair_up(damage)
    write_csv(layout.damage, damage)
    write_csv(layout.pairs, pairs)
    write_csv(layout.tests, paired_tests(pairs, study.targets))


def _report(study: Study, layout: Layout, folder: str, unlearning: bool) -> None:
    from capmap.report.build import write_report
    from capmap.report.gather import gather

    write_report(gather(study, layout, unlearning), Path(folder))


def _require_current_unlearning(study: Study, layout: Layout) -> None:
    """In a run that sketches a shard again, Snakemake overlooks changes to the unlearning that it keeps."""
    plan = Shaping(study)
    for stage in stages_between("rescore", "test"):
        for job in jobs_of(plan, stage):
            path = Path(layout.record.format(stage=stage, job=job_name(stage, job)))
            if path.exists() and read_json(path)["settings"] != settings_of(plan, stage, job):
                raise InputError(f"The {stage} jobs ran under earlier settings. Run the study once more to redo them.")


def report(study: Study, layout: Layout) -> None:
    _require_current_unlearning(study, layout)
    _report(study, layout, layout.root, unlearning=bool(study.unlearned))


def report_map(study: Study, layout: Layout) -> None:
    _report(study, layout, layout.map.root, unlearning=False)


def export(study: Study, layout: Layout) -> None:
    from capmap.report.release import write_release

    write_release(study, layout)
