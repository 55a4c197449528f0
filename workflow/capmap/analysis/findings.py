"""Every figure that a report states: the content of findings.json."""

from collections.abc import Sequence

import numpy as np

from capmap.analysis import diagnostics, noise, profiles, skew
from capmap.analysis.agreement import agreement
from capmap.analysis.carriers import carried_bins
from capmap.analysis.causal import unlearning_findings
from capmap.analysis.evidence import Evidence
from capmap.analysis.lexical import lexical_profile
from capmap.analysis.marginals import contrast, marginals
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Array, Finding, average, correlate, leading, plain_values

_LISTED = 10
# The keys of the findings that differ from score to score.
OF_SCORE = ("score", "benchmarks", "correlations", "contrasts")


def find(scored: Sequence[Evidence]) -> dict[str, Finding]:
    """Work out the findings of each score. Arrays follow the order of `bins`."""
    first = scored[0]
    bins = first.bins
    share = np.full(len(bins), np.nan) if first.skew is None else bins.align(first.skew, "token_share")
    lexical = _lexical(first)
    documents = np.fmax.reduce([one.documents for one in first.maps.values()])
    shared = plain_values(
        {
            "name": first.name,
            "notes": first.notes,
            "scores": [evidence.score.name for evidence in scored],
            "occupied_bins": len(bins),
            "possible_bins": bins.taxonomy.bins,
            "documents": int(np.nansum(documents)) if np.isfinite(documents).any() else None,
            "design": first.design.model_dump() if first.design else None,
            "wanted_reliability": first.wanted_reliability,
            "skew": None if first.skew is None else skew.corpus_skew(first.skew, bins),
            "unlearning": first.unlearned and unlearning_findings(first.unlearned, first.titles, bins.taxonomy),
            "about": first.about,
            "bins": bins.table.to_dict(as_series=False) | {"token_share": share},
            "lexical": lexical,
        }
    )
    found = {evidence.score.name: _of_score(evidence, share, lexical) for evidence in scored}
    own = list(found.values())
    shared["agreement"] = [
        row for other, its in zip(scored[1:], own[1:], strict=True) for row in agreement(first, other, own[0], its)
    ]
    return {name: shared | one for name, one in found.items()}


def _of_score(evidence: Evidence, share: Array, lexical: dict[str, Array]) -> Finding:
    bins, maps = evidence.bins, {name: evidence.maps[name] for name in evidence.titles}
    benchmarks = {name: _benchmark(evidence, name, share, lexical) for name in maps}
    verdicts = {name: found["noise"]["verdict"] for name, found in benchmarks.items()}
    correlations = profiles.correlations(maps, evidence.core, bins, verdicts)
    for name, found in benchmarks.items():
        found["against_core"] = _against_core(name, evidence.core, correlations)
    extreme = profiles.most_extreme([maps[name] for name in evidence.core])
    contrasts = {
        kind: pair | contrast(maps[pair["social"]], maps[pair["stem"]], bins, extreme)
        for kind, pair in (evidence.design.model_dump() if evidence.design else {}).items()
    }
    return plain_values(dict(zip(OF_SCORE, (evidence.score.name, benchmarks, correlations, contrasts), strict=True)))


def _lexical(evidence: Evidence) -> dict[str, Array]:
    if evidence.lexical is None:
        return {}
    profile = lexical_profile(evidence.lexical)
    return {name: evidence.bins.align(profile, name) for name in profile.columns if name not in (*BIN, "documents")}


def _benchmark(evidence: Evidence, name: str, share: Array, lexical: dict[str, Array]) -> Finding:
    one, bins, titles = evidence.maps[name], evidence.bins, evidence.titles
    assessed = noise.assess(one, evidence.wanted_reliability)
    if (
        evidence.sampling
        and evidence.score.gradients
        and assessed["needed"]
        and assessed["needed"]["documents_per_bin"]
    ):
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
        "one_projection": evidence.score.gradients and one.errors_from == "documents" and np.isfinite(one.se).any(),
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
        "weighted": None if evidence.skew is None else skew.weighted_scores(one, share, bins),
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
            # Neither an embedding model nor a query of an atlas answers the questions.
            if evidence.score.gradients and answers["correct"].is_not_null().any():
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
