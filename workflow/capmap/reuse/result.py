"""A map made outside the workflow, as tables and as a report."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from capmap.analysis import noise
from capmap.analysis.evidence import Evidence
from capmap.analysis.maps import map_table
from capmap.analysis.statistics import ALPHA, Finding, plain_values
from capmap.errors import InputError
from capmap.files import PathLike, write_parquet
from capmap.layout import Layout
from capmap.report.build import make_folder, write_report
from capmap.report.text import listed, write_csv
from capmap.scores import INFLUENCE, RELIANCE


@dataclass
class ScoreResult:
    """The maps of one score."""

    evidence: Evidence

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """For each benchmark: the `verdict` of the null test, its `p`, and the `reliability` with its interval."""
        numbers = dict.fromkeys(["p", "reliability", "reliability_low", "reliability_high"], pl.Float64)
        rows = [plain_values(noise.assess(one)) | {"benchmark": name} for name, one in self.evidence.maps.items()]
        return pl.DataFrame(rows, schema={"benchmark": pl.String, "verdict": pl.String, **numbers})

    @cached_property
    def table(self) -> pl.DataFrame:
        """The rows of the score's CSV. A bin is `supported` if it is beyond its error, in a map that is not noise."""
        real = self.reliability.filter(verdict="signal")["benchmark"].to_list()
        supported = (pl.col("p_bh") < ALPHA).fill_null(False) & pl.col("benchmark").is_in(real)
        return map_table(self.evidence.maps, self.evidence.bins).with_columns(supported=supported)

    def leading(self, count: int = 10) -> pl.DataFrame:
        """Each benchmark's highest bins, of those above its average."""
        return self._furthest(pl.col("z"), count)

    def opposing(self, count: int = 10) -> pl.DataFrame:
        """Each benchmark's lowest bins, of those below its average."""
        return self._furthest(-pl.col("z"), count)

    def _furthest(self, distance: pl.Expr, count: int) -> pl.DataFrame:
        ordered = self.table.filter(distance > 0).sort("benchmark", -distance)
        return ordered.filter(pl.int_range(pl.len()).over("benchmark") < count)


class Result(ScoreResult):
    """The maps of every score. Its own tables are those of influence, where it has that; `of` gives any score's."""

    def __init__(self, scored: list[Evidence]) -> None:
        self.scores = {one.score.name: ScoreResult(one) for one in scored}
        super().__init__(next((one for one in scored if one.score is INFLUENCE), scored[0]))

    def of(self, score: str) -> ScoreResult:
        if score not in self.scores:
            raise InputError(f"This result has no {score}. Ask for {listed(list(self.scores), 'or')}.")
        return self.scores[score]

    @property
    def reliance(self) -> pl.DataFrame:
        return self.of(RELIANCE.name).table

    @property
    def influence(self) -> pl.DataFrame:
        return self.of(INFLUENCE.name).table

    @property
    def notes(self) -> list[str]:
        """What the map leaves out."""
        return self.evidence.notes

    def write(self, out: PathLike) -> Finding:
        """Write the report, and each score's table and replicates. Return the findings."""
        check_folder(Path(out))
        make_folder(Path(out))
        layout = Layout(out)
        layout.drop_other_maps(self.scores)
        for one in self.scores.values():
            files = layout.of_score(one.evidence.score)
            write_csv(files.table, one.table)
            if one.evidence.replicates is not None:
                write_parquet(files.replicates, one.evidence.replicates)
        return write_report([one.evidence for one in self.scores.values()], Path(out))


def check_folder(out: Path) -> None:
    """Cheap, so that it can come before the work."""
    layout = Layout(out)
    if Path(layout.study).exists() or Path(layout.atlas, "atlas.json").exists():
        raise InputError(f"{out} holds a study's own results, which this would replace. Choose another --out.")
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write to the folder {out}. Choose another --out.")
