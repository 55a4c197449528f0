"""Two studies of one sample, such as two checkpoints of a model, compared bin by bin."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from capmap.analysis.difference import Difference, compare_maps
from capmap.analysis.maps import Bins
from capmap.analysis.replicates import BIN
from capmap.errors import InputError
from capmap.files import PathLike
from capmap.layout import Layout
from capmap.report import heatmaps
from capmap.report.build import make_folder
from capmap.report.figures import Named, save_figures
from capmap.report.text import counted, fixed, listed, p_value, write_csv
from capmap.reuse.studies import finished, open_study, read_sample
from capmap.scores import INFLUENCE, Score
from capmap.study import Study
from capmap.taxonomy import load_taxonomy


@dataclass
class ScoreDiff:
    """The difference between two studies' maps of one score."""

    score: Score
    bins: Bins
    benchmarks: dict[str, Difference]

    @property
    def table(self) -> pl.DataFrame:
        """The rows of its difference.csv."""
        return pl.concat(
            one.table.select(pl.lit(name).alias("benchmark"), pl.all()) for name, one in self.benchmarks.items()
        )

    def verdict(self, name: str) -> str:
        one = self.benchmarks[name]
        if not one.comparable:
            noisy = [side for side, found in (("A", one.a), ("B", one.b)) if found["verdict"] != "signal"]
            maps = "both maps" if len(noisy) > 1 else f"the map of {noisy[0]}"
            return f"{name}: {maps} cannot be told from noise, so no bin is named."
        if one.between["verdict"] == "flat":
            return f"{name}: the two maps are the same."
        facts = f"r = {fixed(one.correlation)}, null test p = {p_value(one.between['p'])}"
        if one.between["verdict"] != "signal":
            return f"{name}: the maps' difference cannot be told from noise ({facts}), so no bin is named."
        named = counted(len(one.table.filter("supported")), "bin")
        return f"{name}: the maps differ ({facts}). At a false-discovery rate of 5%, {named} can be named."

    def figures(self) -> Named:
        every, named = {}, {}
        for name, one in self.benchmarks.items():
            mark = "" if one.comparable and one.between["verdict"] in ("signal", "flat") else heatmaps.NOISE_MARK
            every[mark + name] = values = self.bins.align(one.table, "difference")
            named[mark + name] = np.where(self.bins.align(one.table, "supported") > 0, values, np.abs(0 * values))
        stem, label = f"{self.score.prefix}difference", f"{self.score.title}, B - A"
        yield stem, heatmaps.maps(every, self.bins, label)
        yield f"{stem}_supported", heatmaps.maps(named, self.bins, f"{label}, where beyond its error")


class Diff(ScoreDiff):
    """The differences in every score. Its own are those of influence, where it has that; `scores` holds them all."""

    def __init__(self, scores: dict[str, ScoreDiff], notes: list[str]) -> None:
        self.scores, self.notes = scores, notes
        own = scores.get(INFLUENCE.name) or next(iter(scores.values()))
        super().__init__(own.score, own.bins, own.benchmarks)

    def write(self, out: PathLike) -> None:
        make_folder(Path(out))
        for one in self.scores.values():
            write_csv(Path(out, f"{one.score.prefix}difference.csv"), one.table)
            save_figures(one.figures(), Path(out))


def diff(a: PathLike, b: PathLike) -> Diff:
    """Compare every score and every benchmark that both studies have."""
    (study_a, layout_a), (study_b, layout_b) = open_study(a), open_study(b)
    studies, layouts = (study_a, study_b), (layout_a, layout_b)
    _require_one_sample(studies, layouts)
    if not (shared := [name for name in study_a.benchmarks if name in study_b.benchmarks]):
        raise InputError(f"{a} and {b} have no benchmark in common. Give one the same name in both studies.")
    compared = {}
    for score in (score for score in study_a.mapped if score in study_b.mapped):
        first, second = (pl.read_parquet(finished(layout.of_score(score).replicates)) for layout in layouts)
        bins = Bins(first, load_taxonomy(layouts[0].taxonomy))
        maps = {
            name: compare_maps(first.filter(benchmark=name), second.filter(benchmark=name), bins) for name in shared
        }
        compared[score.name] = ScoreDiff(score, bins, maps)
    if not compared:
        raise InputError(f"{a} and {b} have no score in common. Give both studies the same `scores`.")

    others = _differing(studies, "attribution") + [name for name in _differing(studies, "sample") if "tokens" in name]
    if studies[0].design != studies[1].design:
        others.append("design")
    for name in shared:
        paths = (layout.questions.format(benchmark=name) for layout in layouts)
        asked = [pl.read_parquet(path, columns=["text", "choices", "answer"]) for path in paths]
        others += [] if asked[0].equals(asked[1]) else [f"the questions of {name}"]
    notes = [f"The studies also differ in {listed(others)}, so a difference need not be the models'."] if others else []
    if studies[0].attribution.projections == 1:
        notes.append("With one projection, errors leave out the projection's own, which can pass for a difference.")
    return Diff(compared, notes)


def _differing(studies: tuple[Study, ...], *sections: str) -> list[str]:
    a, b = (study.model_dump() for study in studies)
    return [f"{section}.{key}" for section in sections for key, value in a[section].items() if value != b[section][key]]


def _require_one_sample(studies: tuple[Study, ...], layouts: tuple[Layout, ...]) -> None:
    both = f"{layouts[0].root} and {layouts[1].root}"
    a, b = (read_sample(*pair).select("id", *BIN, "rank") for pair in zip(studies, layouts, strict=True))
    names = [[axis.names for axis in load_taxonomy(layout.taxonomy).axes.values()] for layout in layouts]
    if names[0] != names[1]:
        raise InputError(f"{both} have different taxonomies. Give both studies the same `labels`.")
    shared = len(a.join(b, on=a.columns))
    if not len(a) == len(b) == shared:
        settings = _differing(studies, "corpus", "labels", "sample")
        raise InputError(
            f"{both} are not of one sample: of their {len(a):,} and {len(b):,} documents, {shared:,} are the same and "
            f"in the same place. They differ in {listed(settings) or 'the content of their corpus or its labels'}. "
            "Give both the same `corpus`, `labels` and `sample`, or use `capmap compare`."
        )
    if studies[0].attribution.projections != studies[1].attribution.projections:
        raise InputError(
            f"{both} differ in attribution.projections, so their replicates do not pair. Make it the same."
        )
