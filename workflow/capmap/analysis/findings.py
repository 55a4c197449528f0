"""Every figure that a report states: the content of findings.json."""

import numpy as np

from capmap.analysis import diagnostics, noise, profiles, skew
from capmap.analysis.carriers import carried_bins
from capmap.analysis.causal import unlearning_findings
from capmap.analysis.evidence import Evidence
from capmap.analysis.lexical import lexical_profile
from capmap.analysis.marginals import contrast, marginals
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Array, Finding, average, correlate, leading, plain_values

_LISTED = 10


def find(evidence: Evidence) -> Finding:
    """Arrays follow the order of `bins`."""
    bins, titles = evidence.bins, evidence.titles
    maps = {name: evidence.maps[name] for name in titles}
    share = np.full(len(bins), np.nan) if evidence.skew is None else bins.align(evidence.skew, "token_share")
    lexical = _lexical(evidence)
    benchmarks = {name: _benchmark(evidence, name, share, lexical) for name in titles}
    verdicts = {name: found["noise"]["verdict"] for name, found in benchmarks.items()}
    correlations = profiles.correlations(maps, evidence.core, bins, verdicts)
    for name, found in benchmarks.items():
        found["against_core"] = _against_core(name, evidence.core, correlations)
    documents = np.fmax.reduce([one.documents for one in maps.values()])

    design = evidence.design.model_dump() if evidence.design else None
    extreme = profiles.most_extreme([maps[name] for name in evidence.core])
    return plain_values(
        {
            "name": evidence.name,
            "notes": evidence.notes,
            "occupied_bins": len(bins),
            "possible_bins": bins.taxonomy.bins,
            "documents": int(np.nansum(documents)) if np.isfinite(documents).any() else None,
            "design": design,
            "wanted_reliability": evidence.wanted_reliability,
            "benchmarks": benchmarks,
            "correlations": correlations,
            "contrasts": {
                kind: pair | contrast(maps[pair["social"]], maps[pair["stem"]], bins, extreme)
                for kind, pair in (design or {}).items()
            },
            "skew": None if evidence.skew is None else skew.corpus_skew(evidence.skew, bins),
            "unlearning": evidence.unlearned and unlearning_findings(evidence.unlearned, titles, bins.taxonomy),
            "about": evidence.about,
            "bins": bins.table.to_dict(as_series=False) | {"token_share": share},
            "lexical": lexical,
        }
    )


def _lexical(evidence: Evidence) -> dict[str, Array]:
    if evidence.lexical is None:
        return {}
    profile = lexical_profile(evidence.lexical)
    return {name: evidence.bins.align(profile, name) for name in profile.columns if name not in (*BIN, "documents")}


def _benchmark(evidence: Evidence, name: str, share: Array, lexical: dict[str, Array]) -> Finding:
    one, bins, titles = evidence.maps[name], evidence.bins, evidence.titles
    assessed = noise.assess(one, evidence.wanted_reliability)
    if evidence.sampling and assessed["needed"] and assessed["needed"]["documents_per_bin"]:
        assessed["needed"] |= evidence.sampling.further_work(assessed["needed"]["documents_per_bin"])
    supported = noise.supported(one, assessed["verdict"])
    others = {other: evidence.maps[other] for other in evidence.core if other != name}
    signature = profiles.signature_bins(one, list(others.values()), supported)

    carriers = evidence.carriers.get(name)

    def describe(position: int) -> Finding:
        return profiles.describe(one, bins, position) | {"supported": supported[position]}

    found: Finding = {
        "title": titles[name],
        "probe": name not in evidence.core,
        "mean": average(one.mean),
        "sd": one.sd,
        "noise": assessed,
        "errors_from": one.errors_from if np.isfinite(one.se).any() else None,
        "supported_bins": supported.sum(),
        "leading": [describe(i) for i in leading(np.where(one.z > 0, one.z, np.nan), _LISTED)],
        "opposing": [describe(i) for i in leading(np.where(one.z < 0, -one.z, np.nan), _LISTED)],
        "dominant": profiles.dominant_bin(one, bins),
        "signature_bins": len(signature),
        "signature": [
            describe(i) | {"others": {key: other.z[i] for key, other in others.items()}} for i in signature[:_LISTED]
        ],
        "topics": marginals(one, bins.topic, bins.taxonomy.topics.names),
        "formats": marginals(one, bins.format, bins.taxonomy.formats.names) if len(bins.taxonomy.formats) > 1 else [],
        "regimes": profiles.regimes(one, bins),
        "lexical": {feature: correlate(one.z, values) for feature, values in lexical.items()},
        "weighted": None if evidence.skew is None else skew.weighted_influence(one, share, bins),
        "correctness": None,
        "query_halves": None,
        "confounds": {},
        "screened": carriers and carriers.counts,
        "carried": carried_bins(carriers, one, bins, supported) if carriers else [],
        "z": one.z,
        "supported": supported,
    }
    if found["regimes"]:
        found["regimes"]["lexical"] = {
            kind: {feature: average(values[members]) for feature, values in lexical.items()}
            for kind, members in found["regimes"]["bins"].items()
        }
    if evidence.replicates is not None:
        replicates = evidence.replicates.filter(benchmark=name)
        found["confounds"] = diagnostics.confounds(one, replicates, bins)
        if (answers := evidence.answers.get(name)) is not None:
            found["queries"], found["cut_queries"] = len(answers), answers["cut"].sum()
            if answers["correct"].is_not_null().any():  # a query of an atlas sets no exam
                found["correctness"] = diagnostics.correctness(replicates, answers, bins)
            found["query_halves"] = diagnostics.query_halves(replicates, answers, bins)
    return found


def _against_core(name: str, core: list[str], correlations: list[Finding]) -> Finding | None:
    """The range of a benchmark's correlations with the core benchmarks, and the nearest of them."""
    rows = {}
    for row in correlations:
        other = row["b"] if row["a"] == name else row["a"] if row["b"] == name else None
        if other in core and row["pearson"] is not None:
            rows[other] = row
    if not rows:
        return None
    values = {
        "pearson": [row["pearson"] for row in rows.values()],
        "spearman": [row["spearman"] for row in rows.values()],
        "without": [row["without"]["pearson"] for row in rows.values() if not row["without"]["reason"]],
    }
    ranges = {key: [min(found), max(found)] if found else None for key, found in values.items()}
    nearest = max(rows, key=lambda other: rows[other]["pearson"])
    return ranges | {"mean": np.mean(values["pearson"]), "nearest": nearest}
