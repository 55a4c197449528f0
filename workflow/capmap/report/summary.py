"""The sentences that a report opens with."""

from collections.abc import Iterator, Sequence

from capmap.analysis.statistics import Finding
from capmap.report.phrases import SPOKEN, names, say
from capmap.report.sentences import solid, span
from capmap.report.text import counted, fixed, percent, signed
from capmap.report.verdicts import unlearning

_FIRST = ("trust", "map", "marginals")


def summarise(scores: Sequence[Finding]) -> list[Finding]:
    """Lead with the first score's sentences. Of the other scores, say only how they compare with it."""
    findings = scores[0]
    own = findings["sentences"]
    opening = next((n for n, sentence in enumerate(own) if sentence["section"] not in _FIRST), len(own))
    compared = [sentence for other in scores[1:] for sentence in _against(findings, other)]
    return [*own[:opening], *compared, *unlearning(findings), *own[opening:], *_skew(findings)]


def _against(findings: Finding, other: Finding) -> Iterator[Finding]:
    first, second = findings["score"], other["score"]
    rows = [row for row in findings["agreement"] if row["against"] == second]
    verdicts = {name: one["noise"]["verdict"] for name, one in other["benchmarks"].items()}
    if noisy := [row for row in rows if verdicts[row["benchmark"]] in ("noise", "unknown")]:
        lead = f"{second.capitalize()} cannot be told from noise for {names(noisy)}."
        yield say("scores", lead, f"It neither confirms nor contradicts {first} there.", tone="null")
    if alone := [row for row in rows if verdicts[row["benchmark"]] == "signal" and not row["comparable"]]:
        yield say("scores", f"{second.capitalize()} is more than noise for {names(alone)}, although {first} is not.")
    if not (compared := [row for row in rows if row["comparable"] and not row["reason"]]):
        return
    correlation = f"correlate at r = {span([row['pearson'] for row in compared])}"
    if not (disputes := [row for row in compared if row["disputed"]]):
        lead = f"For {names(compared)}, the maps of {first} and {second} {correlation}."
        yield say("scores", lead, "No single bin is precise enough to name as one where they disagree.")
        return
    details = [
        f"{row['title']}: {bin['name']} has z = {signed(bin['z'], 1)} by {first}, and "
        f"{signed(bin['z_against'], 1)} by {second}."
        for row in disputes[:SPOKEN]
        for bin in row["disputed"][:1]
    ]
    count = counted(sum(row["disputed_bins"] for row in disputes), "bin")
    details.append(f"The maps of {names(compared)} {correlation}.")
    yield say("scores", f"{first.capitalize()} and {second} disagree on {count}.", *details)


def _skew(findings: Finding) -> Iterator[Finding]:
    skew = findings["skew"]
    if not skew or skew["bins"] <= 2 * len(skew["largest"]):
        return
    lead = f"The ten largest of {skew['bins']:,} bins hold {percent(skew['largest_share'])} of the corpus's tokens."
    details = []
    if skew["largest_over_smallest"]:
        details.append(f"The largest is {fixed(skew['largest_over_smallest'], 0)} times the smallest.")
    for one in solid(findings)[:1]:
        for row in one["weighted"]["leading"][:1]:
            details.append(f"Weighted by tokens, {row['name']} leads {one['title']}.")
    yield say("skew", lead, *details)


def provenance(findings: Finding) -> str:
    """Say whether the map may be read as where the model learnt from. Only the user knows what it was trained on."""
    if not (settings := findings["about"].get("settings")) or "reliance" not in findings["scores"]:
        return ""
    if settings["model"]["trained_on_corpus"]:
        return "The study says that the model was trained on this corpus. If so, reliance shows what it learnt from."
    return (
        "The study does not say that the model was trained on this corpus. So the map shows which kinds of text "
        "train the weights that a benchmark uses, and need not show where the model got them."
    )
