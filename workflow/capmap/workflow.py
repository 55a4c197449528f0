"""What the rules ask of a study. Every job parses the Snakefile, so this loads no torch and lists no corpus early."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from capmap import HOME, PACKAGE
from capmap.cluster.head import Head
from capmap.cluster.resources import Requests
from capmap.cluster.site import load_site
from capmap.errors import InputError
from capmap.files import write_json
from capmap.layout import Layout, each
from capmap.plan import ARMS
from capmap.sources import local_files, model_files
from capmap.stages import NUMBERED, STAGES, Shaping, job_name, settings_of, typed
from capmap.study import BINS, SHARED, Study
from capmap.study_file import load_study


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Snakemake would wrap them in a traceback."""
    try:
        yield
    except InputError as error:
        raise SystemExit(f"Error: {error}") from None


class Flow:
    environment = str(HOME / "envs" / "capmap.yaml")
    early = 1  # the priority of what every shard's scores need, so that the first shards can be previewed

    def __init__(self, study: Study, cores: int) -> None:
        self.study, self.cores = study, cores
        self.plan, self.layout = Shaping(study), Layout.of(study.name)
        self.requests = Requests(self.plan, self.layout, load_site())
        self.head = Head(self.layout)
        self.score_files = {score: self.layout.of_score(score) for score in study.mapped}
        self.ranked_by = self.layout.of_score(study.ranking_score)

    def start(self, on_cluster: bool) -> None:
        with _plain_errors():
            self.head.take_over(on_cluster)
        # Jobs read this copy, so that editing the study's file does not disturb a run.
        write_json(self.layout.study, self.study.model_dump())

    # What every rule declares.

    def command(self, stage: str) -> str:
        wildcards = "".join(f" {name}={{wildcards.{name}}}" for name in STAGES[stage].wildcards)
        return f"python -m capmap job {stage} {self.layout.root}{wildcards} 2>&1 | tee {{log}}"

    def log(self, stage: str) -> str:
        wildcards = {name: f"{{{name}}}" for name in STAGES[stage].wildcards}
        return self.layout.log.format(stage=stage, job=job_name(stage, wildcards))

    def settings(self, stage: str) -> Callable[[Any], dict[str, Any]]:
        return lambda wildcards: settings_of(self.plan, stage, typed(wildcards))

    def threads(self, stage: str) -> int:
        """A model has this machine, and its GPU, to itself. The cluster's profile caps the number."""
        return self.cores if STAGES[stage].model(self.plan) or stage in ("whiten", "build_atlas") else 1

    def resources(self, stage: str) -> dict[str, Any]:
        def sized(request: Callable[[str, int], int]) -> Callable[..., int]:
            return lambda wildcards, attempt: request(stage, attempt)

        sizes = {"mem_mb": sized(self.requests.mem_mb), "runtime": sized(self.requests.minutes)}
        return sizes | self.requests.placement(stage)

    @property
    def constraints(self) -> dict[str, str]:
        return dict.fromkeys(NUMBERED, r"\d+") | dict.fromkeys(
            ["group", "role", "benchmark", "evaluated", "arm"], r"[\w.+-]+"
        )

    # Inputs that depend on a job's wildcards.

    def model_files(self, job: Any) -> list[Path]:
        return model_files(self.plan.models[job.role])

    def corpus_files(self, job: Any) -> list[Path]:
        return local_files(self.study.corpus.files, "corpus.files")

    def question_files(self, job: Any) -> list[Path]:
        benchmark = self.study.benchmarks[job.benchmark]
        return local_files([*(benchmark.files or []), *(benchmark.examples or [])], f"benchmarks.{job.benchmark}")

    def group(self, name: str) -> str:
        return self.layout.group.format(group=name)

    def members(self, job: Any) -> list[str]:
        return self.plan.groups(self.layout)[job.group]

    def shard_texts(self, job: Any) -> str:
        return self.group(f"texts-{self.plan.tier_of(int(job.shard))}")

    def all_scores(self, job: Any) -> list[str]:
        return [] if job.benchmark == SHARED else [self.group(f"scores-{job.benchmark.removesuffix(BINS)}")]

    def ranking(self, job: Any) -> list[str]:
        """What a forget set is chosen by. The scores follow from a benchmark's directions."""
        if job.benchmark.endswith(BINS):
            return [self.ranked_by.queries.format(benchmark=job.benchmark.removesuffix(BINS))]
        return [] if job.benchmark == SHARED else [self.layout.shortlist.format(**job)]

    def targeted_arm(self, job: Any) -> list[str]:
        """A control that runs as many steps as its targeted arm must wait for it."""
        return [self.layout.arm.format(**{**job, "arm": "influence"})] if self.plan.follows_target(job.arm) else []

    def arms(self, job: Any) -> list[Path]:
        folder = partial(self.plan.arm_folder, self.layout, job.benchmark)
        return [folder(topic, job.seed, arm) for topic in self.plan.topics for arm in ARMS]

    def evaluated_questions(self, job: Any) -> str:
        return self.layout.questions.format(benchmark=job.evaluated)

    # Groups of files.

    @property
    def map_files(self) -> list[str]:
        """Not the sketches: they may be deleted to free the disk once the study is over."""
        return [*self.atlas, *self.evidence]

    @property
    def atlas(self) -> list[str]:
        return [self.layout.atlas] if self.study.in_atlas else []

    @property
    def maps(self) -> list[str]:
        return [path for files in self.score_files.values() for path in (files.table, files.replicates)]

    @property
    def scores(self) -> list[str]:
        jobs = {"benchmark": self.study.benchmarks, "shard": self.plan.shards}
        return [path for files in self.score_files.values() for path in each(files.scores, **jobs)]

    @property
    def evidence(self) -> list[str]:
        layout, shards, benchmarks = self.layout, self.plan.shards, list(self.study.benchmarks)
        return [
            *self.maps,
            *(layout.taxonomy, layout.skew, layout.counts, layout.manifest),
            *each(layout.documents, shard=shards),
            *each(layout.lexical_counts, shard=shards),
            *each(layout.screened, shard=shards),
            *self.scores,
            *each(layout.answers if self.study.sketched else layout.questions, benchmark=benchmarks),
        ]

    @property
    def test_files(self) -> list[str]:
        return [self.layout.damage, self.layout.pairs, self.layout.tests] if self.study.unlearned else []


def open_workflow(workflow: Any) -> Flow:
    # Jobs run the Python that runs Snakemake, activated or not. The conda environment links to the package.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ["CAPMAP_PACKAGE"] = str(PACKAGE)
    with _plain_errors():
        study = load_study(workflow.config_settings.configfiles or [], workflow.config_settings.config)
        return Flow(study, workflow.resource_settings.cores or 1)
