"""The tables of docs/validation.md, over some worlds' measurements."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file

from capmap.analysis.replicates import BIN
from capmap.layout import Layout
from capmap.scores import INFLUENCE
from validation.datamodeling import datamodeling_scores, spearman
from validation.known import STRAY
from validation.printing import print_precision, print_table, read_each

DEFAULT = "influence"


@dataclass(frozen=True)
class Parts:
    """One world's files."""

    folder: Path

    @property
    def maps(self) -> Path:
        return self.folder / "maps.safetensors"

    @property
    def retraining(self) -> Path:
        return self.folder / "retraining.safetensors"

    @property
    def study(self) -> Layout:
        return Layout(self.folder / "study")

    @property
    def random(self) -> Layout:
        return Layout(self.folder / "random")


def roles(world: Parts) -> pl.DataFrame:
    """Each bin's z, and what a bin of its role truly gains the benchmark, by regression over the subsets."""
    influence = pl.read_csv(world.study.of_score(INFLUENCE).table).join(pl.read_csv(world.folder / "roles.csv"), BIN)
    own = pl.col("skill") == pl.col("benchmark").str.strip_suffix(STRAY)
    role = pl.when(own).then("role").otherwise(pl.lit("other"))
    retraining, tables = load_file(world.retraining), []
    signs = 2.0 * retraining["subsets"] - 1
    for rows, losses in zip(influence.partition_by("benchmark"), retraining["losses"], strict=True):
        rows = rows.sort(BIN).with_columns(role=role, place=pl.col("z").rank(descending=True))
        kinds = ["teacher", "reversed", "mentions"]
        counts = np.column_stack([signs[:, rows["role"] == kind].sum(axis=1) / 2 for kind in kinds])
        slopes = np.linalg.lstsq(np.column_stack([counts, np.ones(len(losses))]), -losses)[0]
        tables.append(rows.with_columns(gain=pl.col("role").replace_strict(kinds, slopes[:3], default=None)))
    return pl.concat(tables)


def _datamodeling(worlds: Sequence[Parts], chosen: np.ndarray) -> pl.DataFrame:
    maps, truths = ([load_file(getattr(world, part)) for world in worlds] for part in ("maps", "retraining"))
    predicted = {
        name: np.stack([one[name][:, chosen] @ truth["subsets"].T for one, truth in zip(maps, truths, strict=True)], 1)
        for name in maps[0]
    }
    gained, again = (-np.stack([truth[name][chosen] for truth in truths]) for name in ("losses", "losses_again"))
    rows = list(datamodeling_scores(predicted, gained, DEFAULT))
    rows.append({"method": "retraining again", "score": spearman(again, gained[..., : again.shape[-1]]).mean()})
    return pl.DataFrame(rows).sort("score", descending=True)


def show(folders: Sequence[Path]) -> None:
    worlds = list(map(Parts, folders))

    stray = pl.col("benchmark").str.ends_with(STRAY).alias("stray")
    bins = pl.concat(map(roles, worlds))
    flags = bins.select("benchmark", stray).unique(maintain_order=True)["stray"].to_numpy()
    print_table(
        "Datamodeling score. `lead` is the interval of the gap to that of influence.", _datamodeling(worlds, ~flags)
    )
    print_table("The same for stray questions", _datamodeling(worlds, flags))
    by_role = bins.group_by(stray, "role").agg(
        pl.len(), pl.mean("z", "gain"), median_place=pl.median("place"), among_first_6=(pl.col("place") <= 6).sum()
    )
    print_table("The map by role, beside a bin's true `gain` in nats", by_role.sort("stray", "z"))
    print_precision(folders)
    for part in "study", "random":
        if all((folder / part / "tests.csv").exists() for folder in folders):
            tests = read_each(folders, f"{part}/tests.csv").filter(test="topic_t", questions="held_out")
            title = f"Unlearning by {'random' if part == 'random' else 'real'} scores, in points or nats"
            print_table(title, tests.select("of", "benchmark", "measure", "estimate", "low", "high", "p_bh"))
