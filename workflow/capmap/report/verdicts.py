"""What unlearning showed, in plain sentences."""

from collections.abc import Iterator
from itertools import product
from statistics import mean

from capmap.analysis.statistics import ALPHA, Finding
from capmap.report.phrases import SPOKEN, interval, names, say
from capmap.report.text import counted, p_value, percent, signed, significant
from capmap.scores import SCORES


def unlearning(findings: Finding) -> Iterator[Finding]:
    results = (findings["unlearning"] or {"benchmarks": {}})["benchmarks"].values()
    for forgets, verdict in product(("documents", "bins"), ("supported", "not_supported", "untested")):
        chosen = [one for one in results if (one["forgets"], one["verdict"]) == (forgets, verdict)]
        if not (group := [one | {"title": one["benchmark_title"]} for one in chosen]):
            continue
        what = SCORES[findings["unlearning"]["score"]].top_documents if forgets == "documents" else "the chosen bins"
        lead = {
            "supported": f"Unlearning confirms that {what} matter to {names(group)}.",
            "not_supported": f"Unlearning does not show that {what} matter to {names(group)}.",
            "untested": f"Unlearning{'' if forgets == 'documents' else ' bins'} gives no verdict on {names(group)}.",
        }[verdict]
        details = _damage(group[0]) if len(group) == 1 else _damages(group[:SPOKEN])
        yield say("unlearning", lead, *details, tone="finding" if verdict == "supported" else "null")
    if rescored := [one for one in results if one["shortlists"]]:
        stable, missed = (percent(mean(one[key] for one in rescored)) for key in ("stability", "missed"))
        lead = f"Two halves of the projections would share {stable} of a forget set."
        yield say("unlearning", lead, f"The shortlists missed about {missed} of the documents that score as high.")


def _deciding(result: Finding, measure: str = "accuracy") -> Finding:
    return result["tests"][f"{measure}_held_out"]["topic_t"]


def _outcome(test: Finding) -> str:
    return test["reason"] or f"adjusted p = {p_value(test['p_bh'])}"


def _damage(result: Finding) -> Iterator[str]:
    test, likelihood = _deciding(result), _deciding(result, "log_prob")
    if not result["pairs"]:
        yield "No pair of arms was trained."
        return
    yield (
        f"Over {counted(test['n'], 'topic')}, forgetting them cost {signed(test['estimate'])} points of accuracy "
        f"beyond their controls{interval(test)} ({_outcome(test)})."
    )
    if rest := result["without_topic"]:
        yield f"Without {rest['topic']} it is {signed(rest['estimate'])}."
    if likelihood["p_bh"] is not None:
        yield (
            f"In the answer's log-probability the gap is {significant(likelihood['estimate'])} nats, "
            f"{'beyond' if likelihood['p_bh'] < ALPHA else 'within'} chance ({_outcome(likelihood)})."
        )


def _damages(results: list[Finding]) -> Iterator[str]:
    gaps = [f"{one['title']} {signed(_deciding(one)['estimate'])} ({_outcome(_deciding(one))})" for one in results]
    yield f"Points of accuracy lost beyond the controls: {'; '.join(gaps)}."
    if shown := [one for one in results if one["verdict_log_prob"] == "supported"]:
        yield f"In the answer's log-probability, the gap is beyond chance for {names(shown)}."
