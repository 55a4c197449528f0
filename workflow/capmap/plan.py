"""What follows from a study's settings alone: its parts, shards, models and arms. It reads no corpus and no network."""

from functools import cached_property
from pathlib import Path

from capmap.errors import InputError
from capmap.layout import Layout, each
from capmap.study import BINS, SHARED, Study
from capmap.taxonomy import Taxonomy, load_taxonomy

ARMS = ("influence", "random")
# Text is gathered in tiers of shards (0-15, 16-255, ...), so a larger sample never rewrites a shard's input.
TIER_GROWTH = 16
WEBORGANIZER = {"topic": "WebOrganizer/TopicClassifier", "format": "WebOrganizer/FormatClassifier"}


class Plan:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.parts = range(study.corpus.shards)
        self.shards = range(-(-study.sample.docs_per_bin // study.sample.block))

    @cached_property
    def taxonomy(self) -> Taxonomy:
        return load_taxonomy(self.study.labels.taxonomy)

    @cached_property
    def topics(self) -> list[int]:
        """Those to unlearn."""
        chosen, axis = self.study.unlearning.topics, self.taxonomy.topics
        ids = range(len(axis)) if chosen is None else {axis.require(topic, "unlearning.topics") for topic in chosen}
        return sorted(ids)

    @cached_property
    def named_bins(self) -> dict[int, list[int]]:
        """For each topic, the formats that the user wants forgotten."""
        named: dict[int, list[int]] = {}
        for name, formats in (self.study.unlearning.bins or {}).items():
            if (topic := self.taxonomy.topics.require(name, "unlearning.bins")) not in self.topics:
                raise InputError(f"unlearning.bins names '{name}', which unlearning.topics leaves out. Add it there.")
            ids = [self.taxonomy.formats.require(one, f"unlearning.bins.{name}") for one in formats]
            named[topic] = sorted({*named.get(topic, []), *ids})
        return named

    @property
    def curvature_documents(self) -> int:
        """By default a small study pays no more for its curvature than for its sample."""
        sampled = self.taxonomy.bins * self.study.sample.docs_per_bin
        return self.study.attribution.curvature_documents or min(max(sampled, 256), 10_000)

    def tier_of(self, shard: int) -> int:
        return 0 if shard < TIER_GROWTH else 1 + self.tier_of(shard // TIER_GROWTH)

    def tier_ranks(self, tier: int) -> range:
        block = self.study.sample.block
        return range(TIER_GROWTH**tier * block if tier else 0, TIER_GROWTH ** (tier + 1) * block)

    def shard_ranks(self, shard: int) -> range:
        block = self.study.sample.block
        return range(shard * block, min((shard + 1) * block, self.study.sample.docs_per_bin))

    @cached_property
    def label_sources(self) -> dict[str, str]:
        """For each axis, its column or its classifier."""
        labels = self.study.labels
        defaults = WEBORGANIZER if labels.method == "classifier" else {axis: axis for axis in WEBORGANIZER}
        return {axis: getattr(labels, axis) or defaults[axis] for axis in self.taxonomy.axes}

    @property
    def uses_url(self) -> bool:
        labels = self.study.labels
        usual = all(name.partition("@")[0] in WEBORGANIZER.values() for name in self.label_sources.values())
        return labels.method == "classifier" and (usual if labels.use_url is None else labels.use_url)

    @cached_property
    def label_models(self) -> dict[str, str]:
        """By role. `<axis>` reads a document with its URL, and `<axis>_no_url` one without."""
        if self.study.labels.method != "classifier":
            return {"embedding": self.study.labels.embedding} if self.study.labels.method == "embedding" else {}
        models = {}
        for axis, name in self.label_sources.items():
            repo = name.partition("@")[0]
            models[f"{axis}_no_url"] = f"{repo}-NoURL" if repo in WEBORGANIZER.values() else name
            if self.uses_url:
                models[axis] = name
        return models

    @property
    def score_models(self) -> dict[str, str]:
        """By role, the models that the scores and the unlearning need."""
        study, model = self.study, self.study.model
        models = {"documents": model.documents} if study.sketched or study.unlearned else {}
        models |= {"queries": model.queries or model.documents} if study.sketched else {}
        return models | ({} if all(score.gradients for score in study.mapped) else {"similarity": model.similarity})

    @property
    def counting_model(self) -> str:
        """The role of the model whose tokenizer counts the corpus's tokens."""
        return next(iter(self.score_models))

    @property
    def models(self) -> dict[str, str]:
        return self.score_models | self.label_models

    def groups(self, layout: Layout) -> dict[str, list[str]]:
        """Sets of files that many jobs read whole. Each stands in the DAG as one file, or 512 parts would mean
        half a million edges."""
        tiers, scores = range(self.tier_of(self.shards[-1]) + 1), layout.of_score(self.study.ranking_score).scores
        return {
            "hashes": each(layout.hashes, part=self.parts),
            "kept": each(layout.kept, part=self.parts),
            **{f"texts-{tier}": each(layout.texts, tier=[tier], part=self.parts) for tier in tiers},
            "documents": each(layout.documents, shard=self.shards),
            **{f"scores-{b}": each(scores, benchmark=[b], shard=self.shards) for b in self.study.unlearned},
        }

    def owner(self, benchmark: str, arm: str) -> str:
        """The benchmark under which an arm is filed."""
        shared = arm == "random" and self.study.unlearning.control == "shared" and not benchmark.endswith(BINS)
        return SHARED if shared else benchmark

    def follows_target(self, arm: str) -> bool:
        return arm == "random" and self.study.unlearning.control_stops == "with_target"

    def arm_folder(self, layout: Layout, benchmark: str, topic: int, seed: int, arm: str) -> Path:
        return Path(layout.arm.format(benchmark=self.owner(benchmark, arm), topic=topic, seed=seed, arm=arm))
