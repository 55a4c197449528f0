"""The parts that the report's sentences share."""

from capmap.analysis.statistics import Finding
from capmap.report.text import listed, signed

# Beyond this many benchmarks, the tables speak for the rest.
SPOKEN = 6


def say(section: str, lead: str, *details: str, tone: str = "finding") -> Finding:
    return {"section": section, "tone": tone, "lead": lead, "detail": " ".join(filter(None, details))}


def names(benchmarks: list[Finding]) -> str:
    titles = [one["title"] for one in benchmarks]
    return listed(titles if len(titles) <= SPOKEN else [*titles[:3], f"{len(titles) - 3} others"])


def interval(row: Finding, digits: int = 2) -> str:
    return "" if row["low"] is None else f", 95% interval {signed(row['low'], digits)} to {signed(row['high'], digits)}"
