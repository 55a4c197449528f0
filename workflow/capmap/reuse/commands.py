"""`capmap query`, `capmap regroup`, `capmap preview` and `capmap diff`."""

import os
from pathlib import Path
from typing import Any

import polars as pl
from tabulate import tabulate

from capmap.analysis.maps import Bins
from capmap.analysis.statistics import Finding
from capmap.atlas import Atlas, default_name
from capmap.launch import open_study
from capmap.layout import Layout
from capmap.report.build import findings_of
from capmap.report.text import MISSING, listed, shorten, signed
from capmap.reuse import diffing, previewing, regrouping
from capmap.reuse.result import Result, ScoreResult, check_folder

_SHOWN = 5


def query(
    atlas: str, questions: str, out: Path | None, model: str | None, device: str, precision: str, **fields: Any
) -> None:
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # as in a job; torch is not yet imported
    opened = Atlas(atlas, model, device, precision)
    out = out or Path(f"query-{default_name(fields['name'] or questions)}")
    check_folder(out)
    _present(opened.query(questions, **{key: value for key, value in fields.items() if value is not None}), out)


def regroup(results: Path, out: Path, **labels: Any) -> None:
    check_folder(out)
    _present(regrouping.regroup(results, **labels), out)


def preview(study: str, reliability: float, out: Path | None) -> None:
    out = out or Path(Layout.of(open_study(study).name).preview)
    check_folder(out)
    _present(previewing.preview(study, reliability), out)


def diff(a: Path, b: Path, out: Path) -> None:
    found = diffing.diff(a, b)
    found.write(out)
    print(f"B - A, where A is {a} and B is {b}.", *found.notes, sep="\n")
    for of_score in found.scores.values():
        print(f"\n{of_score.score.title}. {of_score.score.question}")
        for name, one in of_score.benchmarks.items():
            print(f"\n{of_score.verdict(name)}")
            largest = one.table.filter("supported").sort(-pl.col("difference").abs()).head(2 * _SHOWN)
            _print_bins("Bin", largest, of_score.bins, "difference", "low", "high")
    tables = [f"{one.score.prefix}difference.csv" for one in found.scores.values()]
    print(f"\nWrote {listed(tables)}, with figures, in {out}")


def _present(result: Result, out: Path) -> None:
    findings = result.write(out)
    for note in result.notes:
        print(note)
    for score, one in result.scores.items():
        print(f"\n{one.evidence.score.title}. {one.evidence.score.question}")
        _print_sentences(findings_of(findings, score)["sentences"], "trust")
        _print_maps(one)
    print()
    _print_sentences(findings["summary"], "scores")
    tables = listed([f"{score}.csv" for score in result.scores])
    print(f"Open {out / 'report.html'}. Beside it, every bin and its interval is in {tables}.")


def _print_sentences(sentences: list[Finding], section: str) -> None:
    for sentence in sentences:
        if sentence["section"] == section:
            print(sentence["lead"], sentence["detail"])


def _print_maps(result: ScoreResult) -> None:
    score, bins = result.evidence.score, result.evidence.bins
    for name, verdict in result.reliability.select("benchmark", "verdict").iter_rows():
        if verdict in ("noise", "unknown"):
            print(f"\nNot a finding: the order of these bins of {name} may be chance.")
        sides = {"Leading" if verdict == "signal" else "Highest": result.leading(_SHOWN)}
        if score.signed:  # a low value of another score opposes nothing
            sides["Opposing" if verdict == "signal" else "Lowest"] = result.opposing(_SHOWN)
        for side, rows in sides.items():
            _print_bins(f"{side} bins of {name}", rows.filter(benchmark=name), bins, "z", "z_low", "z_high")


def _print_bins(title: str, table: pl.DataFrame, bins: Bins, value: str, low: str, high: str) -> None:
    rows = [
        [
            shorten(bins.describe(row["bin"])["name"], 60),
            signed(row[value]),
            MISSING if row[low] is None else f"{signed(row[low])} to {signed(row[high])}",
            "yes" if row["supported"] else "no",
        ]
        for row in bins.locate(table).sort(-pl.col(value).abs()).iter_rows(named=True)
    ]
    if rows:
        print("\n" + tabulate(rows, [title, value, "95% interval", "Beyond its error"], disable_numparse=True))
