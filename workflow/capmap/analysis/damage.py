"""What unlearning cost each benchmark, for each arm and for each pair."""

import polars as pl

from capmap.errors import InputError
from capmap.study import BINS

PAIR = ["benchmark", "topic_id", "seed"]

# The ending of a column's name, for each measure and set of questions. The first decides.
VIEWS = {
    ("accuracy", "held_out"): "",
    ("accuracy", "all"): "_all",
    ("log_prob", "held_out"): "_log_prob",
    ("log_prob", "all"): "_log_prob_all",
}

# Equal numbers of lost answers must tie exactly in the rank test, whatever the order of subtraction.
_DECIMALS = 10


def arm_damage(baseline: pl.DataFrame, evaluation: pl.DataFrame, source: str) -> pl.DataFrame:
    """Before minus after, for each arm in one evaluation: accuracy in points, log-probability in nats."""
    before = baseline.select(pl.col("question").cast(pl.Int64), was_correct="correct", was_log_prob="log_prob")
    rows = evaluation.with_columns(pl.col("topic_id", "question").cast(pl.Int64)).join(before, on="question")
    sizes = rows.group_by("topic_id", "arm").len()["len"]
    if len(rows) != len(evaluation) or (sizes != len(baseline)).any():
        raise InputError(f"{source} does not hold the same questions as its baseline. Delete it and run again.")
    lost = {
        "accuracy": 100.0 * (pl.col("was_correct").cast(pl.Int64) - pl.col("correct").cast(pl.Int64)),
        "log_prob": pl.col("was_log_prob").cast(pl.Float64) - pl.col("log_prob").cast(pl.Float64),
    }
    held_out = ~pl.col("ranking")
    means = {
        f"damage{ending}": (lost[measure] if questions == "all" else lost[measure].filter(held_out)).mean()
        for (measure, questions), ending in VIEWS.items()
    }
    damage = rows.group_by("topic_id", "arm").agg(**means, questions=held_out.sum(), questions_all=pl.len())
    # An arm that diverged has no finite log-probability.
    return damage.with_columns(pl.when(pl.col(name).is_finite()).then(name) for name in means).sort("topic_id", "arm")


def pair_up(damage: pl.DataFrame) -> pl.DataFrame:
    """A row for each topic and seed whose two arms were both trained, with the damage to its own benchmark."""
    own = damage.filter(pl.col("benchmark").str.strip_suffix(BINS) == pl.col("evaluated"))
    pairs = own.filter(arm="influence").join(own.filter(arm="random"), on=PAIR, suffix="_2", maintain_order="left")
    columns = {}
    for ending in VIEWS.values():
        targeted, control = pl.col(f"damage{ending}"), pl.col(f"damage{ending}_2")
        columns[f"damage_influence{ending}"] = targeted
        columns[f"damage_random{ending}"] = control
        columns[f"d{ending}"] = (targeted - control).round(_DECIMALS) + 0.0
    return pairs.select("benchmark", "topic", "seed", **columns, topic_id="topic_id")
