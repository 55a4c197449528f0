"""Where two scores' maps of one benchmark agree, and where they do not."""

import numpy as np

from capmap.analysis.evidence import Evidence
from capmap.analysis.statistics import Finding, correlate, leading, plain_values

# Two scores disagree about a bin only if its z differs by this much, however small the errors are.
LEAST_GAP = 1
_LISTED = 5


def agreement(first: Evidence, second: Evidence, of_first: Finding, of_second: Finding) -> list[Finding]:
    """Compare two scores benchmark by benchmark, given the findings of each.

    A bin is `disputed` if it is significant under either score, and its two intervals do not overlap.
    """
    rows = []
    for name, title in first.titles.items():
        a, b = first.maps[name], second.maps[name]
        found = of_first["benchmarks"][name], of_second["benchmarks"][name]
        comparable = all(one["noise"]["verdict"] == "signal" for one in found)
        significant = np.logical_or(*(one["supported"] for one in found))
        gap = np.abs(a.z - b.z)
        apart = (a.z_low > b.z_high) | (b.z_low > a.z_high)
        disputed = comparable & significant & apart & (gap > LEAST_GAP)
        largest = leading(np.where(disputed, gap, np.nan), _LISTED)
        rows.append(
            {
                "benchmark": name,
                "title": title,
                "score": first.score.name,
                "against": second.score.name,
                "comparable": comparable,
                **correlate(a.z, b.z),
                "disputed_bins": disputed.sum(),
                "disputed": [first.bins.describe(i) | {"z": a.z[i], "z_against": b.z[i]} for i in largest],
            }
        )
    return plain_values(rows)
