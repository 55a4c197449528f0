"""What the unlearning experiment found for each benchmark."""

import numpy as np
import polars as pl

from capmap.analysis.evidence import Unlearned
from capmap.analysis.statistics import ALPHA, Finding, average
from capmap.study import BINS
from capmap.taxonomy import Taxonomy


def unlearning_findings(unlearned: Unlearned, titles: dict[str, str], taxonomy: Taxonomy) -> Finding:
    targets = unlearned.tests["benchmark"].unique(maintain_order=True)
    return {
        "benchmarks": {name: _choice(unlearned, name, titles, taxonomy) | _target(unlearned, name) for name in targets},
        "score": unlearned.score,
        "baselines": unlearned.baselines.to_dicts(),
    }


def _choice(unlearned: Unlearned, name: str, titles: dict[str, str], taxonomy: Taxonomy) -> Finding:
    """What the targeted arms forgot."""
    of_bins, title = name.endswith(BINS), titles[name.removesuffix(BINS)]
    arms = unlearned.arms.filter(benchmark=name, arm="influence").drop_nulls("formats")
    bins = [
        {"topic": taxonomy.topics.names[topic], "formats": [taxonomy.formats.names[i] for i in formats]}
        for topic, formats in arms.select("topic_id", "formats").unique("topic_id", maintain_order=True).rows()
    ]
    shortlists = [row | {"topic": taxonomy.topics.names[row["topic_id"]]} for row in unlearned.shortlists.get(name, [])]
    return {
        "forgets": "bins" if of_bins else "documents",
        "benchmark_title": title,
        "title": f"{title}, bins" if of_bins else title,
        "bins": bins,
        "shortlists": shortlists,
        **{key: average(np.array([row[key] for row in shortlists])) for key in ("stability", "missed")},
    }


def _target(unlearned: Unlearned, name: str) -> Finding:
    tests: Finding = {}
    for row in unlearned.tests.filter(benchmark=name).iter_rows(named=True):
        tests.setdefault(f"{row['measure']}_{row['questions']}", {})[row["test"]] = row
    pairs, arms = unlearned.pairs.filter(benchmark=name), unlearned.arms.filter(benchmark=name)
    paired = unlearned.damage.filter(benchmark=name).join(pairs, on=["topic_id", "seed"], how="semi")
    damage = paired.group_by("arm", "evaluated", maintain_order=True).agg(pl.col("damage", "damage_log_prob").mean())
    topics = pairs.group_by("topic_id", "topic").agg(pl.col("d", "d_log_prob").mean()).sort(-pl.col("d"), "topic_id")
    trained = arms.filter(status="trained").group_by("arm", "stop").agg(arms=pl.len(), steps=pl.col("steps").median())
    skipped = arms.filter(status="skipped").group_by("reason").agg(arms=pl.len())
    return {
        "verdict": _verdict(tests["accuracy_held_out"]["topic_t"]),
        "verdict_log_prob": _verdict(tests["log_prob_held_out"]["topic_t"]),
        "pairs": len(pairs),
        "tests": tests,
        "topics": topics.to_dicts(),
        "without_topic": _without_extreme(topics),
        "damage": damage.to_dicts(),
        **selectivity(damage.filter(arm="influence"), name.removesuffix(BINS)),
        "stops": trained.sort("arm", "stop").to_dicts(),
        "skipped": skipped.sort("reason").to_dicts(),
    }


def _verdict(test: Finding) -> str:
    return "untested" if test["p_bh"] is None else "supported" if test["p_bh"] < ALPHA else "not_supported"


def _without_extreme(topics: pl.DataFrame) -> Finding | None:
    if len(topics) < 3:
        return None
    ordered = topics.sort(pl.col("d").abs(), "topic_id")
    return {"topic": ordered["topic"][-1], "estimate": ordered["d"][:-1].mean()}


def selectivity(damage: pl.DataFrame, target: str) -> Finding:
    """The targeted arms' mean damage to their own benchmark, over the mean size of their damage to the others."""
    own, others = damage.filter(evaluated=target)["damage"], damage.filter(pl.col("evaluated") != target)["damage"]
    elsewhere = float(others.abs().sum()) / max(len(others), 1)
    reason = None
    if own.drop_nulls().is_empty():
        reason = "no pair was trained"
    elif elsewhere < 1e-9:
        reason = "no other benchmark was damaged" if len(others) else "there is no other benchmark"
    return {"selectivity": None if reason else own[0] / elsewhere, "selectivity_reason": reason}
