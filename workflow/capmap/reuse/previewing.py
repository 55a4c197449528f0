"""The map of the shards that a study has sketched so far."""

from pathlib import Path

import polars as pl

from capmap.analysis.evidence import Sampling, from_replicates
from capmap.analysis.replicates import summarise_study
from capmap.errors import InputError
from capmap.files import read_json
from capmap.jobs.scoring import shard_scores
from capmap.launch import open_study, pending_jobs
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.report.gather import read_answers
from capmap.reuse.result import Result
from capmap.scores import Score
from capmap.stages import job_name, stage_of


def preview(study_file: str, reliability: float) -> Result:
    """It changes none of the study's files, so the study may be running."""
    if not 0 < reliability < 1:
        raise InputError(f"--reliability is {reliability:g}. Give a share between 0 and 1, such as 0.9.")
    study, pending = open_study(study_file), pending_jobs(study_file)
    plan, layout = Plan(study), Layout.of(study.name)

    def done(stage: str, **job: object) -> bool:
        return (stage, job_name(stage, job)) not in pending

    sources = {"sketch" if score.gradients else "embed" for score in study.mapped}
    if not (shards := [shard for shard in plan.shards if all(done(stage, shard=shard) for stage in sources)]):
        state = "sketched" if study.sketched else "embedded"
        raise InputError(f"No shard is {state} yet. Wait for one, or run: capmap run {study_file} shard=0")
    aims = [stage_of("aim", score) for score in study.mapped]
    if not all(done(stage, benchmark=name) for stage in aims for name in study.benchmarks):
        until = " ".join(sorted(aims))
        raise InputError(f"The queries are not ready. Wait for them, or run: capmap run {study_file} --until {until}")

    def scores(score: Score, name: str, shard: int) -> pl.DataFrame:
        if done(stage_of("score", score), benchmark=name, shard=shard):
            return pl.read_parquet(layout.of_score(score).scores.format(benchmark=name, shard=shard))
        return shard_scores(layout, score, name, shard)

    paths = (layout.record.format(stage="sketch", job=job_name("sketch", {"shard": shard})) for shard in shards)
    records = [read_json(path) for path in paths if Path(path).exists()]
    sketched = sum(len(plan.shard_ranks(shard)) for shard in shards)
    scored = from_replicates(
        f"{study.name}, so far",
        summarise_study(scores, study, shards),
        plan.taxonomy,
        design=study.design,
        answers=read_answers(study, layout),
        sampling=Sampling.of(sketched, study.sample.block, records),
        wanted_reliability=reliability,
        notes=[f"From {len(shards)} of {len(plan.shards)} shards: up to {sketched:,} documents a bin."],
    )
    return Result(scored)
