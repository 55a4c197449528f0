"""One table, written three ways: on the page, as CSV with unrounded numbers, and as LaTeX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from capmap.analysis.statistics import Finding
from capmap.report.text import MISSING, latex, p_value


@dataclass(frozen=True)
class Column:
    key: str
    header: str
    # How to write a number. Without it the column is text.
    write: Callable[[Any], str] | None = None
    # The keys of an interval's ends, shown after the number.
    interval: tuple[str, str] | None = None

    def cell(self, row: Finding) -> tuple[str, str]:
        value = row.get(self.key)
        if self.write is None or value is None:
            return (MISSING if self.write else "") if value is None else str(value), ""
        ends = [row.get(key) for key in self.interval or ()]
        return self.write(value), f"[{', '.join(map(self.write, ends))}]" if ends and None not in ends else ""


BENCHMARK = Column("benchmark", "Benchmark")
P = Column("p_bh", "Adjusted p", p_value)
REASON = Column("reason", "Note")


@dataclass(frozen=True)
class Table:
    caption: str
    columns: list[Column]
    rows: list[Finding]
    # Whether it is also written as LaTeX.
    headline: bool = False
    keep_empty: bool = False

    @property
    def shown(self) -> list[Column]:
        """A reader is spared the columns that hold nothing. The CSV keeps them."""
        filled = {key for row in self.rows for key, value in row.items() if value is not None}
        return [column for column in self.columns if self.keep_empty or column.key in filled]

    def frame(self) -> pl.DataFrame:
        keys = [key for column in self.columns for key in (column.key, *(column.interval or ()))]
        return pl.DataFrame({key: [row.get(key) for row in self.rows] for key in keys}, strict=False)

    def latex(self) -> str:
        """A `tabular` for the booktabs package."""
        columns = self.shown
        lines = [[column.header for column in columns]]
        lines += [[" ".join(column.cell(row)).strip() for column in columns] for row in self.rows]
        head, *body = (" & ".join(map(latex, line)) + r" \\" for line in lines)
        align = "".join("r" if column.write else "l" for column in columns)
        start = [f"% {' '.join(self.caption.split())}", rf"\begin{{tabular}}{{{align}}}", r"\toprule"]
        return "\n".join([*start, head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])
