"""Where two scores' maps of one benchmark agree, and where they do not."""

import numpy as np

from capmap.analysis.evidence import Evidence
from capmap.analysis.statistics import ALPHA, Finding, adjust, correlate, leading, plain_values, two_sided_p

# Two scores disagree about a bin only if its z differs by this much, however small the errors are.
LEAST_GAP = 1
_LISTED = 5


def agreement(first: Evidence, second: Evidence, of_first: Finding, of_second: Finding) -> list[Finding]:
    """Compare two scores benchmark by benchmark, given the findings of each.

    A bin is `disputed` if its two intervals do not overlap, and the gap between its two z passes false-discovery
    control. The errors are taken as independent, which overstates that of the gap where the scores share their noise.
    """
    rows = []
    for name, title in first.titles.items():
        a, b = first.maps[name], second.maps[name]
        found = of_first["benchmarks"][name], of_second["benchmarks"][name]
        comparable = all(one["noise"]["verdict"] == "signal" for one in found)
        gap, se = np.abs(a.z - b.z), np.hypot(a.se / a.sd, b.se / b.sd)
        p = two_sided_p(gap / np.where(se > 0, se, np.nan), np.minimum(a.freedom, b.freedom), 0)
        significant = adjust(p) < ALPHA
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
