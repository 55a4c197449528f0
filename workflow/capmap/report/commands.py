"""`capmap analyse` and `capmap compare`."""

from pathlib import Path

from capmap.analysis.bin_table import read_bin_table
from capmap.errors import InputError
from capmap.report.build import make_folder, write_report
from capmap.report.compare import read_findings, write_comparison
from capmap.scores import INFLUENCE, SCORES, score_named


def analyse(table: Path, out: Path, score: str | None = None) -> None:
    """Make the report of a bin table alone. A table such as reliance.csv is taken to hold the score in its name."""
    named = [one for one in SCORES.values() if one.name in table.stem.lower()]
    evidence = read_bin_table(table, score_named(score) if score else named[0] if len(named) == 1 else INFLUENCE)
    if table.resolve().parent == (out / "tables").resolve():
        raise InputError(f"{table} lies where the report's own tables would replace it. Choose another --out.")
    make_folder(out)
    print(*evidence.notes, *(sentence["lead"] for sentence in write_report([evidence], out)["summary"]), sep="\n")
    print(f"\nOpen {out / 'report.html'}")


def compare(studies: list[Path], out: Path, score: str = INFLUENCE.name) -> None:
    """The table across models: a column for each study."""
    columns = [read_findings(study, score_named(score)) for study in studies]
    make_folder(out)
    print(write_comparison(columns, out, score_named(score)))
    print(f"Wrote comparison.html, .csv and .tex in {out}")
