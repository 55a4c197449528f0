"""From evidence to report.html, findings.json, figures/ and tables/."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from capmap.analysis.evidence import Evidence
from capmap.analysis.findings import OF_SCORE, find
from capmap.analysis.statistics import Finding
from capmap.errors import InputError
from capmap.files import write_json, write_text
from capmap.report.bin_tables import bin_frames, study_frames
from capmap.report.figures import write_score_figures, write_study_figures
from capmap.report.page import page
from capmap.report.sentences import describe_maps
from capmap.report.summary import summarise
from capmap.report.table import Table
from capmap.report.tables import score_tables, study_tables
from capmap.report.text import write_csv
from capmap.scores import INFLUENCE


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {out}: {error.strerror}. Choose another --out.") from error


def write_report(scored: Sequence[Evidence], out: Path) -> Finding:
    """Write one report on all these scores, and return the content of findings.json.

    It leaves alone every file in `out` that a report did not put there.
    """
    findings, earlier = find(scored), _earlier_files(out)
    leading = findings[scored[0].score.name]
    shared = study_tables(leading)
    written = write_study_figures(scored[0], leading, out / "figures")
    written += _write_tables(shared, study_frames(scored[0]), out / "tables")
    tables = {}
    for evidence in scored:
        score, own = evidence.score, findings[evidence.score.name]
        own["sentences"] = describe_maps(own)
        tables[score.name] = score_tables(own)
        written += write_score_figures(evidence, own, out / "figures")
        written += _write_tables(tables[score.name], bin_frames(evidence, own), out / "tables", score.prefix)
    for stale in earlier - set(written):
        stale.unlink()

    stored = {"summary": summarise(list(findings.values())), **_merged(findings)}
    stored["files"] = sorted(path.relative_to(out).as_posix() for path in written)
    write_json(out / "findings.json", stored)
    write_text(out / "report.html", page(scored, findings, stored["summary"], shared, tables))
    return stored


def _merged(findings: dict[str, Finding]) -> Finding:
    """Put each score's own findings under its name, but those of the paper's score at the top."""
    merged: Finding = {}
    for name, found in findings.items():
        own = {key: found[key] for key in (*OF_SCORE, "sentences")}
        merged |= {key: value for key, value in found.items() if key not in own}
        merged |= own if name == INFLUENCE.name else {name: own}
    return merged


def findings_of(stored: Finding, score: str) -> Finding:
    """Take one score's findings from the content of findings.json."""
    return stored if score == INFLUENCE.name else stored | stored[score]


def _write_tables(tables: dict[str, Table], frames: dict[str, pl.DataFrame], out: Path, prefix: str = "") -> list[Path]:
    written = [path for name, table in tables.items() for path in write_table(table, out / f"{prefix}{name}")]
    for name, frame in frames.items():
        written.append(out / f"{prefix}{name}.csv")
        write_csv(written[-1], frame)
    return written


def write_table(table: Table, stem: Path) -> list[Path]:
    write_csv(stem.with_suffix(".csv"), table.frame())
    if not table.headline:
        return [stem.with_suffix(".csv")]
    write_text(stem.with_suffix(".tex"), table.latex())
    return [stem.with_suffix(".csv"), stem.with_suffix(".tex")]


def _earlier_files(out: Path) -> set[Path]:
    """The figures and tables of the last report here. One that the new report lacks would be taken for its own."""
    try:
        listed = {out / name for name in json.loads((out / "findings.json").read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return listed & {path for folder in ("figures", "tables") for path in (out / folder).glob("*.*")}
