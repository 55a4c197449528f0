from pathlib import Path

import polars as pl
import pytest

from capmap.errors import InputError
from capmap.report.commands import compare
from report.simulated_study import BENCHMARK


def test_a_pending_cell_stays_empty(paper, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("comma.yaml").write_text("{name: comma, model: {documents: m}, corpus: {files: f}, benchmarks: {socialiqa: }}")
    compare([paper, Path("comma.yaml"), paper / "findings.json"], tmp_path)
    table = pl.read_csv("comparison.csv")
    assert table["bin_scores"].to_list() == ["0.06 to 0.21", "z = +16.00", None]
    assert table["comma"].to_list() == [None] * 3
    assert table.width == 4
    assert "& comma &" in Path("comparison.tex").read_text("utf-8")
    assert "z = +16.00" in Path("comparison.html").read_text("utf-8")


def test_damage_is_the_median_pair(finished, tmp_path):
    _, layout = finished
    compare([Path(layout.root)], tmp_path)
    median = pl.read_csv(layout.pairs).filter(benchmark=BENCHMARK)["d"].median()
    assert pl.read_csv(tmp_path / "comparison.csv")["simulated"][2].startswith(f"d = {median:+.2f} [")


def test_the_score_can_be_chosen(finished, tmp_path):
    cells = []
    for score in "influence", "reliance":
        compare([Path(finished[1].root)], tmp_path, score)
        cells.append(pl.read_csv(tmp_path / "comparison.csv")["simulated"][0])
    assert cells[0] != cells[1]
    with pytest.raises(InputError, match="has no similarity"):
        compare([Path(finished[1].root)], tmp_path, "similarity")


@pytest.mark.parametrize(("name", "message"), [("missing", "does not exist"), ("x", "not a report"), ("", "None of")])
def test_bad_studies(tmp_path, name, message):
    (tmp_path / "x").write_text("a,b")
    with pytest.raises(InputError, match=message):
        compare([tmp_path / name], tmp_path)
