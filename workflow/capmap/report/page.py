"""report.html: one file, with its data, its script and plotly inside."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml
from markupsafe import Markup

from capmap.analysis.evidence import Evidence
from capmap.analysis.statistics import Array, Finding, plain_values
from capmap.report import style, text
from capmap.report.summary import provenance
from capmap.report.table import Table
from capmap.report.tables import feature_title
from capmap.scores import SCORES

_TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {write.__name__: write for write in (text.whole, text.counted, text.listed, text.markdown)}
    return environment.get_template(template).render(**values)


def page(
    scored: Sequence[Evidence],
    findings: dict[str, Finding],
    summary: list[Finding],
    tables: dict[str, Table],
    score_tables: dict[str, dict[str, Table]],
) -> str:
    """`findings` and `score_tables` are by score, and `tables` belong to the whole study."""
    leading = findings[scored[0].score.name]
    data = json.dumps(plain_values(_data(scored, findings)), ensure_ascii=False, separators=(",", ":"))
    settings = leading["about"].get("settings")
    return render(
        "report.html",
        findings=leading,
        summary=summary,
        provenance=provenance(leading),
        tables=tables,
        scores=[(SCORES[name], findings[name], score_tables[name]) for name in findings],
        settings=settings and yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        # With no "<" in it, no text can end the script element.
        data=Markup(data.replace("<", r"\u003c")),
        plotly=Markup((files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")),
    )


def _short(values: Array | list[float | None]) -> list[float]:
    """Six digits are more than the page shows, and a third of the bytes."""
    return [float(f"{value:.6g}") for value in np.asarray(values, float)]


def _data(scored: Sequence[Evidence], by_score: dict[str, Finding]) -> Finding:
    evidence, findings = scored[0], by_score[scored[0].score.name]
    bins = evidence.bins
    axes = {"topics": bins.taxonomy.topics, "formats": bins.taxonomy.formats}
    pairs = (
        evidence.unlearned.pairs.select("benchmark", "topic_id", "seed", "d", "d_log_prob")
        if evidence.unlearned
        else None
    )
    texts: dict[str, int] = {}
    scores = [_score_data(one, by_score[one.score.name]) | {"documents": _documents(one, texts)} for one in scored]
    return {
        "style": {
            key.lower(): getattr(style, key)
            for key in ("SCALE", "EMPTY", "INK", "MUTED", "Z_LIMIT", "Z_WRITTEN", "MAX_TICKS")
        },
        **{key: {"names": axis.names, "short": style.short_names(axis)} for key, axis in axes.items()},
        "bins": {"topic": bins.topic, "format": bins.format, "share": _short(findings["bins"]["token_share"])},
        "scores": scores,
        "texts": list(texts),
        "design": findings["design"],
        "lexical": {feature_title(name): _short(values) for name, values in findings["lexical"].items()},
        "shares": findings["skew"] and _short(findings["skew"]["shares"]),
        "pairs": None if pairs is None else pairs.to_dicts(),
        "targets": findings["unlearning"]
        and {name: one["title"] for name, one in findings["unlearning"]["benchmarks"].items()},
    }


def _score_data(evidence: Evidence, findings: Finding) -> Finding:
    benchmarks = []
    for name, found in findings["benchmarks"].items():
        one = evidence.maps[name]
        difference = (found["correctness"] or {}).get("difference")
        arrays = {"z": one.z, "mean": one.mean, "low": one.z_low, "high": one.z_high, "documents": one.documents}
        benchmarks.append(
            {key: found[key] for key in ("title", "probe", "topics", "formats")}
            | {key: _short(values) for key, values in arrays.items()}
            | {
                "name": name,
                "verdict": found["noise"]["verdict"],
                "supported": np.array(found["supported"], int),
                "dominant": found["dominant"] and found["dominant"]["bin"],
                "difference": difference and _short(difference),
                "part": found["weighted"] and _short(found["weighted"]["part"]),
            }
        )
    score = evidence.score
    return {"name": score.name, "signed": score.signed, "benchmarks": benchmarks, "contrasts": findings["contrasts"]}


def _documents(evidence: Evidence, texts: dict[str, int]) -> Finding | None:
    """For each benchmark and bin, give [place in `texts`, score]. A text that is shown twice is stored once."""
    if evidence.documents is None:
        return None
    documents: Finding = {name: {} for name in evidence.maps}
    rows = evidence.bins.locate(evidence.documents).sort("benchmark", "bin", "score", "id", descending=True)
    for name, position, score, opening in rows.select("benchmark", "bin", "score", "text").iter_rows():
        documents[name].setdefault(position, []).append([texts.setdefault(opening, len(texts)), float(f"{score:.4g}")])
    return documents
