"""The table across models. What a study has not yet measured stays empty."""

from pathlib import Path

from capmap.analysis.statistics import Finding
from capmap.errors import InputError
from capmap.files import read_json, write_text
from capmap.layout import Layout
from capmap.report.build import findings_of, write_table
from capmap.report.page import render
from capmap.report.sentences import span
from capmap.report.table import Column, Table
from capmap.report.text import markdown, p_value, signed
from capmap.scores import INFLUENCE, Score
from capmap.study import Study
from capmap.taxonomy import plain
from capmap.yaml_file import read_yaml, validate


def read_findings(study: Path, score: Score) -> tuple[str, Finding | None]:
    """A name and its findings, from a results folder, a findings.json or a study file. None if it is pending."""
    if not study.exists():
        raise InputError(f"{study} does not exist. Give a study's results folder, its findings.json or its YAML file.")
    if study.suffix in (".yaml", ".yml") and study.is_file():
        study = Path("results") / validate(Study, read_yaml(study), study).name
    for path in study, Path(Layout(study).findings), study / "map" / "findings.json":
        if path.is_file():
            try:
                stored = read_json(path)
                # Findings that list no scores are of influence alone.
                if score.name not in (scores := stored.get("scores", [INFLUENCE.name])):
                    raise InputError(
                        f"{path} has no {score.name}. Run that study with it, or give --score {scores[0]}."
                    )
                findings = findings_of(stored, score.name)
                return findings["name"], {key: findings[key] for key in ("benchmarks", "bins", "unlearning")}
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{path} is not a report's findings.json. Give a study's results folder.") from error
    return study.resolve().name, None


def comparison(studies: list[tuple[str, Finding | None]], score: Score) -> Table:
    """About the first benchmark of the first finished study, and that study's signature bin."""
    finished = [findings for _, findings in studies if findings]
    if not finished:
        raise InputError("None of these studies has a report yet. Run one at least as far as `map`.")
    target = next(iter(finished[0]["benchmarks"].values()))
    title, signature = target["title"], next(iter(target["signature"]), None)
    labels = [
        f"{title}: r against the other benchmarks",
        f"{title}: z of {signature['name'] if signature else 'the signature bin (there is none)'}",
        f"{title}: unlearning damage, median d in points",
    ]
    columns, rows = [Column("finding", "Finding")], [{"finding": label} for label in labels]
    for name, findings in studies:
        key = name
        while key in (column.key for column in columns):
            key += "'"
        columns.append(Column(key, key))
        for row, cell in zip(rows, _cells(findings, title, signature), strict=True):
            row[key] = cell
    return Table(f"Across models, by {score.name}", columns, rows, headline=True, keep_empty=True)


def _cells(findings: Finding | None, title: str, signature: Finding | None) -> list:
    found = [
        name for name, one in (findings or {}).get("benchmarks", {}).items() if plain(one["title"]) == plain(title)
    ]
    if not (findings and found):
        return [None] * 3
    one, r, z, damage = findings["benchmarks"][found[0]], None, None, None
    caveat = " (map not told from noise)" if one["noise"]["verdict"] in ("noise", "unknown") else ""
    if one["against_core"]:
        r = span(one["against_core"]["pearson"]) + caveat
    by_bin = dict(zip(zip(findings["bins"]["topic"], findings["bins"]["format"], strict=True), one["z"], strict=True))
    if signature and (value := by_bin.get((signature["topic"], signature["format"]))) is not None:
        z = f"z = {signed(value)}{caveat}"
    result = (findings["unlearning"] or {"benchmarks": {}})["benchmarks"].get(found[0])
    if result and result["pairs"]:
        tests = result["tests"]["accuracy_held_out"]
        damage = "d = " + " ".join(Column("estimate", "", signed, ("low", "high")).cell(tests["wilcoxon"])).strip()
        if (p := tests["topic_t"]["p_bh"]) is not None:
            damage += f", adjusted p by topic {p_value(p)}"
    return [r, z, damage]


def write_comparison(studies: list[tuple[str, Finding | None]], out: Path, score: Score) -> str:
    """Returns the table as Markdown."""
    table = comparison(studies, score)
    write_table(table, out / "comparison")
    write_text(out / "comparison.html", render("comparison.html", comparison=table))
    lines = [[markdown(column.header) for column in table.columns], ["---"] * len(table.columns)]
    lines += [[markdown(column.cell(row)[0]) for column in table.columns] for row in table.rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
