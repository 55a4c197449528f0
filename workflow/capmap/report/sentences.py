"""One score's findings in plain sentences. Nothing is said about the bins of a map that cannot be told from noise."""

from collections.abc import Iterator
from functools import partial

from capmap.analysis.carriers import CAUSES
from capmap.analysis.statistics import ALPHA, Finding
from capmap.report.phrases import SPOKEN, interval, names, say
from capmap.report.text import counted, fixed, listed, percent, signed
from capmap.scores import SCORES

_DOMINANT_SHARE = 0.1
_MOSTLY_NOISE = 0.5
_ODD_GAP = 0.2
_CEILINGS = {"projections": "add projections", "short_bins": "the corpus has no more for its smallest bins"}


def describe_maps(findings: Finding) -> list[Finding]:
    """Say what one score's maps show, beginning with whether they can be believed."""
    parts = _trust, _leaders, _carriers, _profiles, _signatures, _contrasts, _regimes, _probes, _checks
    return [sentence | {"score": findings["score"]} for part in parts for sentence in part(findings)]


def _having(findings: Finding, *verdicts: str) -> dict[str, Finding]:
    return {name: one for name, one in findings["benchmarks"].items() if one["noise"]["verdict"] in verdicts}


def _readable(findings: Finding, probes: bool = False) -> dict[str, Finding]:
    return {name: one for name, one in _having(findings, "signal", "no_errors").items() if one["probe"] == probes}


def solid(findings: Finding) -> list[Finding]:
    """The maps whose order of bins may be quoted without an error beside it."""
    return [one for one in _readable(findings).values() if (one["noise"]["reliability"] or 1) >= _MOSTLY_NOISE]


def _maps(findings: Finding, benchmarks: list[Finding]) -> str:
    return f"{findings['score']} {'map' if len(benchmarks) == 1 else 'maps'} of {names(benchmarks)}"


def span(values: list[float]) -> str:
    low, high = fixed(min(values)), fixed(max(values))
    return low if low == high else f"{low} to {high}"


def _bin(row: Finding) -> str:
    return f"{row['name']} ({signed(row['z'], 1)})"


def _trust(findings: Finding) -> Iterator[Finding]:
    if noisy := list(_having(findings, "noise").values()):
        p = [one["noise"]["p"] for one in noisy]
        lead = f"The {_maps(findings, noisy)} cannot be told from noise."
        detail = f"Chance could explain the differences between bins (null test p = {span(p)}), so no bin is named."
        yield say("trust", lead, detail, _remedy(noisy), tone="warning")
    if unknown := list(_having(findings, "unknown").values()):
        lead = f"The {_maps(findings, unknown)} cannot be told from noise, since {unknown[0]['noise']['reason']}."
        yield say("trust", lead, "An error bar takes two documents a bin or more. No bin is named.", tone="warning")
    if not findings["occupied_bins"]:
        yield say("trust", "There is no bin to map.", tone="warning")
    elif flat := list(_having(findings, "flat").values()):
        reasons = " ".join(f"{one['title']}: {one['noise']['reason']}." for one in flat[:SPOKEN])
        yield say("trust", f"There is no map of {findings['score']} for {names(flat)}.", reasons, tone="warning")
    if bare := list(_having(findings, "no_errors").values()):
        subject = "This table has" if len(bare) == len(findings["benchmarks"]) else f"The table gives {names(bare)}"
        detail = "The findings describe its numbers. They cannot say which would come back in another run."
        yield say("trust", f"{subject} no error bars.", detail, tone="warning")
    real = list(_having(findings, "signal").values())
    for weak in True, False:
        if group := [one for one in real if (one["noise"]["reliability"] < _MOSTLY_NOISE) == weak]:
            verb = "is" if len(group) == 1 else "are"
            verdict = "more than chance, but mostly noise" if weak else "more than noise"
            lead = f"The {_maps(findings, group)} {verb} {verdict}."
            reliability = span([one["noise"]["reliability"] for one in group])
            detail = f"Reliability, the share of the variance across bins that would repeat, is {reliability}."
            if any(one["one_projection"] for one in group):
                detail += " That leaves out the error of the one projection, which a single run cannot show."
            yield say("trust", lead, detail, _remedy(group), tone="warning" if weak else "finding")


def _remedy(benchmarks: list[Finding]) -> str:
    needs = [one["noise"]["needed"] for one in benchmarks if one["noise"]["needed"]]
    if not needs:
        return ""
    if capped := [need for need in needs if need["documents_per_bin"] is None]:
        worst = min(capped, key=lambda need: need["ceiling"])
        cause = _CEILINGS[worst["ceiling_from"]]
        return f"More documents alone would bring it no higher than {fixed(worst['ceiling'])}: {cause}."
    need = max(needs, key=lambda need: need["documents_per_bin"])
    work = [counted(need["further_shards"], "further shard")] if need.get("further_shards") else []
    if hours := need.get("further_hours"):
        kind = "GPU " if need["on_gpu"] else ""
        time = counted(max(hours * 60, 1), f"{kind}minute") if hours < 1.5 else counted(hours, f"{kind}hour")
        work.append(f"about {time} of sketching")
    return (
        f"A reliability of {need['reliability']} would take {'at least' if need['at_least'] else 'about'} "
        f"{need['documents_per_bin']:,} documents a bin{f' ({listed(work)})' if work else ''}."
    )


def _leaders(findings: Finding) -> Iterator[Finding]:
    for one in list(_readable(findings).values())[:SPOKEN]:
        bare = one["noise"]["verdict"] == "no_errors"
        top, bottom = ([row for row in one[side] if bare or row["supported"]] for side in ("leading", "opposing"))
        details = [f"Its z is {signed(row['z'], 1)}{interval(row, 1)}." for row in top[:1]]
        dominant = one["dominant"]
        # Among a handful of bins, one always holds much of the variance.
        if dominant["variance_share"] >= _DOMINANT_SHARE and abs(dominant["z"]) >= 3:
            which = "One bin that is too uncertain to name"
            if bare or one["supported"][dominant["bin"]]:
                which = "That one bin" if top and top[0]["bin"] == dominant["bin"] else dominant["name"]
            details.append(f"{which} holds {percent(dominant['variance_share'])} of the map's variance.")
        details += [f"Next is {_bin(row)}." for row in top[1:2]] + [f"Lowest is {_bin(row)}." for row in bottom[:1]]
        labels = {
            axis: row
            for axis in (("topic", "format") if one["formats"] else ())
            if (row := one[f"{axis}s"][0])["z"] > 0 and (bare or (row["p_bh"] is not None and row["p_bh"] < ALPHA))
        }
        details += [f"The top {axis} is {row['name']} ({signed(row['z'])})." for axis, row in labels.items()]
        leader = partial(SCORES[findings["score"]].leader.format, benchmark=one["title"])
        if top:
            qualifier = "" if top[0] is one["leading"][0] else "Of the bins that stand out from their errors, "
            yield say("map", qualifier + leader(bin=top[0]["name"]), *details)
        elif labels:
            axis, row = next(iter(labels.items()))
            lead = f"Of the {axis}s, {leader(bin=row['name'])}"
            yield say("marginals", lead, *details, "No single leading bin stands out from its error.")
        else:
            lead = f"For {one['title']}, no leading bin stands out from its error."
            yield say("map", lead, "That is at a false-discovery rate of 5%.", *details, tone="null")


def _profiles(findings: Finding) -> Iterator[Finding]:
    core = _readable(findings)
    rows = [row for row in findings["correlations"] if {row["a"], row["b"]} <= core.keys() and not row["reason"]]
    if not rows:
        return
    apart = {name: [row for row in rows if name in (row["a"], row["b"])] for name in core}
    odd = min(filter(apart.get, core), key=lambda name: max(row["pearson"] for row in apart[name]))
    rest = [row["pearson"] for row in rows if row not in apart[odd]]
    if rest and min(rest) - max(row["pearson"] for row in apart[odd]) >= _ODD_GAP:
        rows, lead = apart[odd], f"The map of {core[odd]['title']} is the odd one out."
        opening = f"It correlates with the others at r = {span([row['pearson'] for row in rows])}, "
        opening += f"and they with each other at {span(rest)}."
    else:
        lead = f"The {_maps(findings, list(core.values()))} correlate at r = {span([row['pearson'] for row in rows])}."
        opening = ""
    figures = [f"By rank that is {span([row['spearman'] for row in rows])}"]
    if dropped := [row["without"] for row in rows if not row["without"]["reason"]]:
        figures.append(f"without the most extreme bin, {span([row['pearson'] for row in dropped])}")
    if corrected := [row["corrected"] for row in rows if row["corrected"] is not None]:
        figures.append(f"corrected for noise, {span(corrected)}")
    yield say("profiles", lead, opening, "; ".join(figures) + ".")


def _signatures(findings: Finding) -> Iterator[Finding]:
    core = _readable(findings)
    found = [(one, one["signature"][0]) for one in core.values() if one["signature"]]
    if found:
        one, row = max(found, key=lambda pair: abs(pair[1]["z"]))
        others = [f"{signed(z, 1)} for {findings['benchmarks'][name]['title']}" for name, z in row["others"].items()]
        detail = f"Its z is {signed(row['z'], 1)} there{interval(row, 1)}, and {listed(others[:SPOKEN])}."
        yield say("profiles", f"{row['name']} is a signature bin of {one['title']}.", detail)
    elif len(core) > 1:
        detail = "No bin is clearly extreme for one benchmark and clearly of the other sign for the rest."
        yield say("profiles", "There is no signature bin.", detail, tone="null")


def _contrasts(findings: Finding) -> Iterator[Finding]:
    readable = _readable(findings)
    for kind, contrast in findings["contrasts"].items():
        if not (contrast["largest"] and {contrast["social"], contrast["stem"]} <= readable.keys()):
            continue
        social, stem = (readable[contrast[side]]["title"] for side in ("social", "stem"))
        tested = [row for row in contrast["topics"] if row["p_bh"] is not None]
        rows = [row for row in tested if row["p_bh"] < ALPHA] if tested else contrast["topics"]
        if not rows:
            lead = f"In {kind}, no topic sets {social} apart from {stem} beyond its error."
            yield say("contrasts", lead, tone="null")
            continue
        row = max(rows, key=lambda row: abs(row["z"]))
        details = [f"{social} minus {stem} is {signed(row['z'])} in mean z{interval(row)}."]
        if rest := contrast["largest_without"]:
            details.append(f"Without {contrast['without']} it is {signed(row['z_without'])}")
            same = rest["name"] == row["name"]
            details[-1] += "." if same else f", and {rest['name']} leads at {signed(rest['z'])}."
        yield say("contrasts", f"In {kind}, {row['name']} divides social from STEM the most.", *details)


def _regimes(findings: Finding) -> Iterator[Finding]:
    split = [one for one in solid(findings) if one["regimes"]][:SPOKEN]
    if split:
        split.sort(key=lambda one: -one["regimes"]["interactional"])
        first = split[0]["regimes"]
        lead = f"Of the top 20 bins of {split[0]['title']}, {first['interactional']} are in interactional formats "
        lead += f"and {first['expository']} in expository ones."
        rest = [f"{o['title']} has {o['regimes']['interactional']} and {o['regimes']['expository']}" for o in split[1:]]
        chance = [fixed(first["by_chance"][kind], 1) for kind in ("interactional", "expository")]
        yield say("language", lead, "; ".join([*rest, f"{'c' if rest else 'C'}hance gives {listed(chance)}."]))


def _probes(findings: Finding) -> Iterator[Finding]:
    core, nearest = _readable(findings), dict[str, list[Finding]]()
    for one in _readable(findings, probes=True).values():
        if one["against_core"] and one["against_core"]["nearest"] in core:
            nearest.setdefault(one["against_core"]["nearest"], []).append(one)
    details = [
        f"{names(group)}: {core[name]['title']} (r = {span([one['against_core']['pearson'][1] for one in group])})."
        for name, group in nearest.items()
    ]
    if details:
        yield say("profiles", "Each held-out probe has a nearest map in the design.", *details)


def _checks(findings: Finding) -> Iterator[Finding]:
    real = list(_having(findings, "signal").values())
    for confound in "length", "loss":
        if flagged := [one for one in real if one["confounds"].get(confound, {}).get("flagged")]:
            rho = span([one["confounds"][confound]["spearman"] for one in flagged])
            detail = f"Across bins the rank correlation is {rho}, so the map may reflect {confound} as well as content."
            lead = f"{findings['score'].capitalize()} follows document {confound} for {names(flagged)}."
            yield say("trust", lead, detail, tone="warning")
    views = [one["correctness"] for one in real if one["correctness"] and not one["correctness"]["reason"]]
    if views:
        lead = (
            f"Rightly and wrongly answered queries give maps that correlate at {span([v['pearson'] for v in views])}."
        )
        halves = [half["pearson"] for one in real if (half := one["query_halves"]) and not half["reason"]]
        yield say("correctness", lead, f"Two random halves of the queries give {span(halves)}." if halves else "")


def _carriers(findings: Finding) -> Iterator[Finding]:
    benchmarks = findings["benchmarks"].values()
    if found := [one for one in benchmarks if one["screened"] and one["screened"]["questions_found"]]:
        details = [
            f"{one['title']}: {counted(one['screened']['questions_found'], 'question')} in "
            f"{counted(one['screened']['benchmark_text'], 'document')}."
            for one in found[:SPOKEN]
        ]
        lead = f"The sample holds questions of {names(found)}."
        yield say("trust", lead, *details, "The model may remember them.", tone="warning")
    for one in list(_having(findings, "signal").values())[:SPOKEN]:
        for cause, words in CAUSES.items():
            if rows := [row for row in one["carried"] if row["cause"] == cause and row["supported"]]:
                lead = f"For {one['title']}, {rows[0]['name']} owes its place to {words}."
                detail = (
                    f"{counted(rows[0]['documents'], 'document')} make up most of its distance from the average bin."
                )
                others = f"The same holds for {counted(len(rows) - 1, 'other bin')}." if rows[1:] else ""
                yield say("trust", lead, detail, others, tone="warning")
