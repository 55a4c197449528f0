"""Each stage: where its job is, and exactly the settings that shape its output, whose change reruns it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import xxhash

from capmap.benchmarks.definitions import define
from capmap.errors import InputError
from capmap.layout import Layout
from capmap.plan import ARMS, Plan
from capmap.scores import INFLUENCE, SCORES, Score
from capmap.study import BINS, Study

NUMBERED = {"part", "tier", "shard", "topic", "seed"}


class Shaping(Plan):
    """Groups of settings. They are cached, since a large study asks thousands of times."""

    def pick(self, section: str, *names: str) -> dict[str, Any]:
        return {f"{section}.{name}": getattr(getattr(self.study, section), name) for name in names}

    def digest(self, *fields: str) -> dict[str, Any]:
        """Of these fields of the taxonomy's labels."""
        axes = self.taxonomy.topics, self.taxonomy.formats
        content = [[[getattr(label, field) for field in fields] for label in axis.root] for axis in axes]
        return {"taxonomy": xxhash.xxh3_64_hexdigest(repr(content).encode())}

    @cached_property
    def reading(self) -> dict[str, Any]:
        columns = list(self.label_sources.values()) if self.study.labels.method == "columns" else []
        return self.pick("corpus", "text") | {
            "columns": columns,
            "url": self.uses_url and (self.study.corpus.url or True),
        }

    @cached_property
    def labelling(self) -> dict[str, Any]:
        settings = self.pick("labels", "method", "fraction", "seed")
        settings |= self.digest("name", "description" if self.study.labels.method == "embedding" else "spellings")
        return settings | (self.pick("labels", "max_tokens") | self.precision if self.label_models else {})

    @cached_property
    def naming(self) -> dict[str, Any]:
        return self.digest("spellings", "description", "regime")

    @cached_property
    def precision(self) -> dict[str, Any]:
        return self.pick("engine", "precision")

    @cached_property
    def sketching(self) -> dict[str, Any]:
        late = self.pick("attribution", "late_rank", "late_blocks") if self.study.attribution.late_rank else {}
        full = self.pick("attribution", "projections", "rank", "seed")
        return full | late | self.pick("sample", "max_tokens") | self.precision

    @cached_property
    def embedding(self) -> dict[str, Any]:
        return self.pick("sample", "max_tokens") | self.precision

    @cached_property
    def choosing(self) -> dict[str, Any]:
        """Name the score that chooses forget sets, unless it is the paper's."""
        return {} if self.study.ranking_score is INFLUENCE else self.pick("unlearning", "score")

    @cached_property
    def training(self) -> dict[str, Any]:
        steps = "batch_size", "max_steps", "learning_rate", "tune_every", "check_every", "check_documents"
        lora = "lora_rank", "lora_alpha", "lora_dropout"
        return self.pick("unlearning", "max_tokens", "retain_guard", *steps, *lora) | self.precision

    @cached_property
    def whole(self) -> dict[str, Any]:
        return self.study.model_dump(exclude={"engine": {"device", "row_tokens"}})

    def forgetting(self, benchmark: str, topic: int) -> dict[str, Any]:
        settings = self.pick("unlearning", "forget_documents", "max_tokens") | self.choosing
        if not benchmark.endswith(BINS):
            return settings | self.pick("unlearning", "control", "shared_documents")
        named = {"formats": self.named_bins.get(topic)}
        return settings | (named if self.named_bins else self.pick("unlearning", "leading_bins"))

    def benchmark(self, name: str) -> dict[str, Any]:
        benchmark = self.study.benchmarks[name]
        own = benchmark.model_dump(include={"files", "examples", "shots", "form"})
        return own | define(name, benchmark).model_dump(exclude_defaults=True)


@dataclass(frozen=True)
class Stage:
    module: str  # of capmap.jobs, with a function named as the stage
    wildcards: tuple[str, ...] = ()
    settings: Callable[[Shaping, dict[str, Any]], dict[str, Any]] = lambda plan, job: {}
    version: int = 1  # raise it when a change to the code changes the stage's numbers
    model: Callable[[Plan], bool] = lambda plan: False  # whether it runs a model, and so wants a GPU
    wanted: Callable[[Plan], bool] = lambda plan: True  # whether a study has it
    score: Score | None = None  # for a step that each score has


def _always(plan: Plan) -> bool:
    return True


def _sketched(plan: Plan) -> bool:
    return plan.study.sketched


def _reads(source: str) -> Callable[[Plan], bool]:
    return lambda plan: any(score.source == source for score in plan.study.mapped)


def _embedding(*wildcards: str) -> Stage:
    return Stage("embedding", wildcards, lambda plan, job: plan.embedding, model=_always, wanted=_reads("embedding"))


def stage_of(step: str, score: Score) -> str:
    """Name one score's stage of a step, such as `aim_reliance`. Those of the paper's score have the plain names."""
    return step if score is INFLUENCE else f"{step}_{score.name}"


def step_of(stage: str) -> str:
    score = STAGES[stage].score
    return stage.removesuffix(f"_{score.name}") if score else stage


def _for_each_score(step: str, *wildcards: str) -> dict[str, Stage]:
    def stage(score: Score) -> Stage:
        return Stage("scoring", wildcards, wanted=lambda plan: score in plan.study.mapped, score=score)

    return {stage_of(step, score): stage(score) for score in SCORES.values()}


def _of_group(plan: Shaping, job: dict[str, Any]) -> dict[str, Any]:
    """Unlearning ignores the age of the scores. A change to what shapes them reaches it through this group."""
    score = plan.study.ranking_score
    stages = "sketch" if score.gradients else "embed", stage_of("score", score)
    return {stage: settings_of(plan, stage, {}) for stage in stages if job["group"] == "documents"}


PAIR = ("benchmark", "topic", "seed")

STAGES = {
    "fetch_model": Stage("inputs", ("role",), lambda plan, job: {"name": plan.models[job["role"]]}),
    "fetch_corpus": Stage("inputs", (), lambda plan, job: plan.pick("corpus", "files", "shards")),
    "fetch_questions": Stage("inputs", ("benchmark",), lambda plan, job: plan.benchmark(job["benchmark"])),
    "write_taxonomy": Stage("inputs", (), lambda plan, job: plan.naming),
    "join": Stage("inputs", ("group",), _of_group),
    "hash_texts": Stage("corpus", ("part",), lambda plan, job: plan.reading),
    "deduplicate": Stage("corpus", ("part",)),
    "label": Stage("corpus", ("part",), lambda plan, job: plan.labelling, model=lambda plan: bool(plan.label_models)),
    "rank": Stage("corpus", ("tier",), lambda plan, job: plan.pick("sample", "seed", "block")),
    "gather": Stage("corpus", ("tier", "part")),
    "sample": Stage("corpus", ("shard",), lambda plan, job: {"ranks_below": plan.shard_ranks(job["shard"]).stop}),
    "sample_curvature": Stage("corpus", (), lambda plan, job: {"documents": plan.curvature_documents}),
    "write_manifest": Stage("corpus"),
    "measure_skew": Stage("corpus"),
    "sketch": Stage(
        "sketching",
        ("shard",),
        lambda plan, job: plan.sketching | plan.pick("engine", "fp8"),
        model=_always,
        wanted=_sketched,
    ),
    "sketch_curvature": Stage("sketching", (), lambda plan, job: plan.sketching, model=_always, wanted=_sketched),
    "sketch_queries": Stage(
        "sketching",
        ("benchmark",),
        lambda plan, job: plan.sketching | plan.pick("attribution", "query_template", "query_loss"),
        model=_always,
        wanted=_sketched,
    ),
    "embed": _embedding("shard"),
    "embed_queries": _embedding("benchmark"),
    "centre_embeddings": _embedding(),
    "whiten": Stage(
        "scoring", (), lambda plan, job: plan.pick("attribution", "damping", "downweight"), wanted=_reads("full")
    ),
    "whiten_late": Stage("scoring", (), lambda plan, job: plan.pick("attribution", "damping"), wanted=_reads("late")),
    **_for_each_score("aim", "benchmark"),
    **_for_each_score("score", "benchmark", "shard"),
    "build_atlas": Stage(
        "scoring",
        (),
        lambda plan, job: plan.pick("attribution", "query_template", "query_loss"),
        wanted=lambda plan: bool(plan.study.in_atlas),
    ),
    "aggregate": Stage("results", (), lambda plan, job: {"benchmarks": list(plan.study.benchmarks)}),
    "rescore": Stage(
        "selection",
        ("benchmark", "topic"),
        lambda plan, job: plan.pick("unlearning", "shortlist", "forget_documents") | plan.choosing,
        version=2,
        model=lambda plan: plan.study.rescored,
    ),
    "choose_forget": Stage("selection", PAIR, lambda plan, job: plan.forgetting(job["benchmark"], job["topic"])),
    "choose_retain": Stage("selection", ("seed",), lambda plan, job: plan.pick("unlearning", "retain_documents")),
    "unlearn": Stage("unlearning", (*PAIR, "arm"), lambda plan, job: plan.training, model=_always),
    "baseline": Stage("evaluation", ("evaluated",), lambda plan, job: plan.precision, model=_always),
    "evaluate": Stage(
        "evaluation", ("benchmark", "seed", "evaluated"), lambda plan, job: plan.precision, model=_always
    ),
    "test": Stage(
        "results", (), lambda plan, job: {"pairs": [plan.study.targets, plan.topics, plan.study.unlearning.seeds]}
    ),
    "count_words": Stage("results", ("shard",)),
    "screen": Stage("results", ("shard",), lambda plan, job: {"benchmarks": list(plan.study.benchmarks)}),
    "report": Stage("results", (), lambda plan, job: plan.whole),
    "report_map": Stage("results", (), lambda plan, job: plan.whole),
    "export": Stage("results", (), lambda plan, job: plan.whole),
}


def stages_between(first: str, last: str) -> list[str]:
    names = list(STAGES)
    return names[names.index(first) : names.index(last) + 1]


def typed(wildcards: Any) -> dict[str, Any]:
    return {name: int(value) if name in NUMBERED else value for name, value in wildcards.items()}


def job_name(stage: str, job: dict[str, Any]) -> str:
    """Names a job's log and its record."""
    return ",".join(f"{name}={job[name]}" for name in STAGES[stage].wildcards) or stage


def ran_on_gpu(record: dict[str, Any]) -> bool:
    """Of a finished job. One that loaded no model names no device."""
    return record["counts"].get("device", "cpu") != "cpu"


def settings_of(plan: Shaping, stage: str, job: dict[str, Any]) -> dict[str, Any]:
    return {"version": STAGES[stage].version, **STAGES[stage].settings(plan, job)}


def check_study(study: Study) -> None:
    """Finds at once the faults that no single setting shows."""
    plan = Shaping(study)
    for name in study.benchmarks:
        plan.benchmark(name)
    if plan.study.unlearned and not plan.topics:
        raise InputError("unlearning.topics is empty. To skip unlearning, set unlearning.benchmarks: [].")
    if study.unlearned and "bins" in study.unlearning.pairs:
        if len(plan.taxonomy.formats) < 2:
            raise InputError("unlearning.pairs has `bins`, but a topic is one bin here. Add formats, or drop `bins`.")
        for topic, formats in plan.named_bins.items():
            if len(formats) in (0, len(plan.taxonomy.formats)):
                name = plan.taxonomy.topics.names[topic]
                raise InputError(f"unlearning.bins.{name}: name some formats, and leave others for the control.")
    if study.labels.format and "format" not in plan.taxonomy.axes:
        raise InputError(f"labels.format is set, but {study.labels.taxonomy} has no formats. List them, or drop it.")


def jobs_of(plan: Plan, stage: str) -> list[dict[str, Any]]:
    """Every job that a whole study has in this stage."""
    study, wildcards = plan.study, STAGES[stage].wildcards
    testing = STAGES[stage].module in ("selection", "unlearning", "evaluation") or stage == "test"
    if (testing and not study.unlearned) or not STAGES[stage].wanted(plan):
        return []
    ranges: dict[str, Any] = {
        "role": plan.models,
        "group": [name for name in plan.groups(Layout("")) if study.unlearned or name != "documents"],
        "part": plan.parts,
        "tier": range(plan.tier_of(plan.shards[-1]) + 1),
        "shard": plan.shards,
        "benchmark": study.targets if testing else study.benchmarks,
        "evaluated": study.benchmarks,
        "topic": plan.topics,
        "seed": study.unlearning.seeds,
        "arm": ARMS,
    }
    if stage == "rescore":
        ranges["benchmark"] = [name for name in study.targets if not name.endswith(BINS)]
    if stage == "choose_forget":
        ranges["benchmark"] = [plan.owner(name, arm) for name in study.targets for arm in ARMS]
    jobs = [dict(zip(wildcards, values, strict=True)) for values in product(*(ranges[name] for name in wildcards))]
    if stage == "unlearn":
        jobs = [job | {"benchmark": plan.owner(job["benchmark"], job["arm"])} for job in jobs]
    return list({job_name(stage, job): job for job in jobs}.values())
