"""`capmap query`, `capmap regroup`, `capmap preview` and `capmap diff`."""

import os
from pathlib import Path
from typing import Any

import polars as pl
from tabulate import tabulate

from capmap.analysis.maps import Bins
from capmap.atlas import Atlas, default_name
from capmap.launch import open_study
from capmap.layout import Layout
from capmap.report.text import MISSING, shorten, signed
from capmap.reuse import diffing, previewing, regrouping
from capmap.reuse.result import Result, check_folder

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
    for name, one in found.benchmarks.items():
        print(f"\n{found.verdict(name)}")
        largest = one.table.filter("supported").sort(-pl.col("difference").abs()).head(2 * _SHOWN)
        _print_bins("Bin", largest, found.bins, "difference", "low", "high")
    print(f"\nWrote difference.csv and its figures in {out}")


def _present(result: Result, out: Path) -> None:
    summary, bins = result.write(out)["summary"], result.evidence.bins
    print(*result.notes, *(f"{s['lead']} {s['detail']}" for s in summary if s["section"] == "trust"), sep="\n")
    for name, verdict in result.reliability.select("benchmark", "verdict").iter_rows():
        sides = ("Leading", "Opposing") if verdict == "signal" else ("Highest", "Lowest")
        if verdict in ("noise", "unknown"):
            print(f"\nNot a finding: the order of these bins of {name} may be chance.")
        for side, rows in zip(sides, (result.leading(_SHOWN), result.opposing(_SHOWN)), strict=True):
            _print_bins(f"{side} bins of {name}", rows.filter(benchmark=name), bins, "z", "z_low", "z_high")
    print(f"\nOpen {out / 'report.html'}. Every bin and its interval is in {out / 'influence.csv'}")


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
