"""The report's tables, by the name of their file."""

from capmap.analysis.carriers import CAUSES
from capmap.analysis.statistics import Finding
from capmap.report.table import BENCHMARK, REASON, Column, P, Table
from capmap.report.text import fixed, p_value, percent, signed, whole
from capmap.report.unlearning_tables import unlearning_tables

_BIN = Column("name", "Bin")
_Z = Column("z", "z", signed, ("low", "high"))
_VERDICTS = {
    "signal": "more than noise",
    "noise": "may be noise",
    "unknown": "unknown",
    "no_errors": "unknown",
    "flat": "none",
}


def score_tables(findings: Finding) -> dict[str, Table]:
    return _filled(_map_tables(findings) | _comparison_tables(findings))


def study_tables(findings: Finding) -> dict[str, Table]:
    """Make the tables that belong to no one score."""
    tables = _agreement_tables(findings) | _study_tables(findings)
    return _filled(tables | (unlearning_tables(findings) if findings["unlearning"] else {}))


def _filled(tables: dict[str, Table]) -> dict[str, Table]:
    return {name: table for name, table in tables.items() if table.rows}


def _each(findings: Finding, *keys: str) -> list[Finding]:
    """The rows that every benchmark has under these keys, with its title."""
    rows = []
    for one in findings["benchmarks"].values():
        for key in keys:
            found = one[key] or []
            found = [found] if isinstance(found, dict) else found
            rows += [row | {"benchmark": one["title"], "axis": key} for row in found]
    return rows


def _trust_row(one: Finding) -> Finding:
    needed, dominant = one["noise"]["needed"] or {}, one["dominant"] or {}
    return one["noise"] | {
        "benchmark": one["title"],
        "verdict": _VERDICTS[one["noise"]["verdict"]],
        "supported_bins": None if one["noise"]["p"] is None else one["supported_bins"],
        "documents_needed": needed.get("documents_per_bin"),
        "extreme_bin_share": dominant.get("variance_share"),
        "query_halves": (one["query_halves"] or {}).get("pearson"),
        **{name: confound["spearman"] for name, confound in one["confounds"].items()},
    }


def _map_tables(findings: Finding) -> dict[str, Table]:
    benchmarks = findings["benchmarks"].values()
    trust = [
        BENCHMARK,
        Column("verdict", "Map"),
        Column("p", "Null test p", p_value),
        Column("reliability", "Reliability", fixed, ("reliability_low", "reliability_high")),
        Column("supported_bins", "Bins beyond their error", whole),
        Column("documents_needed", f"Documents a bin for {findings['wanted_reliability']:g}", whole),
        Column("extreme_bin_share", "Variance in one bin", percent),
        Column("query_halves", "r of query halves", fixed),
        Column("length", "Rank r with length", fixed),
        Column("loss", "Rank r with loss", fixed),
        REASON,
    ]
    marginal = [Column("name", "Label"), _Z, P, Column("z_without", "Without the extreme bin", signed)]
    regimes = [Column(kind, kind.capitalize(), whole) for kind in ("interactional", "expository", "neither")]
    correctness = [
        *(Column(half, f"Answered {half}ly", whole) for half in ("right", "wrong")),
        Column("pearson", "r of the two maps", fixed),
        Column("spearman", "By rank", fixed),
        Column("pearson_without", "Without the extreme bin", fixed),
    ]
    lexical = [
        {"benchmark": one["title"]} | {feature: found["spearman"] for feature, found in one["lexical"].items()}
        for one in benchmarks
        if one["lexical"]
    ]
    profiles = [
        {"benchmark": row["benchmark"], "regime": kind, "bins": row[kind]} | row["lexical"][kind]
        for row in _each(findings, "regimes")
        for kind in ("interactional", "expository")
        if row[kind] and row["lexical"][kind]
    ]
    weighted = [
        row | {"benchmark": one["title"]} for one in benchmarks if one["weighted"] for row in one["weighted"]["leading"]
    ]
    return {
        "reliability": Table("How far each map can be trusted", trust, list(map(_trust_row, benchmarks)), True),
        "screening": Table(
            "What the sample holds",
            [
                BENCHMARK,
                Column("questions_found", "Questions found", whole),
                Column("benchmark_text", "Documents that hold one", whole),
                Column("near_duplicates", "Documents with a near-duplicate in their bin", whole),
            ],
            _each(findings, "screened"),
        ),
        "carried_bins": Table(
            "Bins that owe half their distance from the average bin, or more, to some of their documents",
            [
                BENCHMARK,
                _BIN,
                _Z,
                Column("cause", "Owed to"),
                Column("documents", "Documents", whole),
                Column("share", "Share", percent),
            ],
            [row | {"cause": CAUSES[row["cause"]]} for row in _each(findings, "carried")],
        ),
        "leading_bins": Table(
            "The highest bins of each map", [BENCHMARK, _BIN, _Z, P], _each(findings, "leading"), True
        ),
        "lowest_bins": Table("The lowest bins of each map", [BENCHMARK, _BIN, _Z, P], _each(findings, "opposing")),
        "marginals": Table(
            "The mean z of each topic and format",
            [BENCHMARK, Column("axis", "Axis"), *marginal],
            _each(findings, "topics", "formats"),
        ),
        "regimes": Table("Each map's top 20 bins, by format", [BENCHMARK, *regimes], _each(findings, "regimes"), True),
        "correctness": Table(
            "Maps from rightly and wrongly answered queries",
            [BENCHMARK, *correctness, REASON],
            _each(findings, "correctness"),
        ),
        "lexical_correlations": Table(
            "Rank correlation of z with each bin's lexical profile",
            [BENCHMARK, *(Column(name, feature_title(name), signed) for name in findings["lexical"])],
            lexical,
        ),
        "regime_profiles": Table(
            "The mean lexical profile of the top 20 bins, by regime",
            [
                BENCHMARK,
                Column("regime", "Regime"),
                Column("bins", "Bins", whole),
                *(Column(name, feature_title(name), fixed) for name in findings["lexical"]),
            ],
            profiles,
        ),
        "weighted_bins": Table(
            "The leading bins once weighted by tokens",
            [
                BENCHMARK,
                _BIN,
                Column("part", f"Share of {findings['score']}", percent),
                Column("token_share", "Share of tokens", percent),
                Column("z", "z", signed),
            ],
            weighted,
        ),
    }


def feature_title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _comparison_tables(findings: Finding) -> dict[str, Table]:
    benchmarks = findings["benchmarks"]
    titles = {name: one["title"] for name, one in benchmarks.items()}
    columns = [
        Column("a", "Benchmark"),
        Column("b", "Against"),
        Column("pearson", "r", fixed, ("low", "high")),
        Column("spearman", "By rank", fixed),
        Column("pearson_without", "r without the extreme bin", fixed),
        Column("spearman_without", "By rank, without", fixed),
        Column("corrected", "r corrected for noise", fixed, ("corrected_low", "corrected_high")),
        REASON,
    ]
    by_probes: list[list[Finding]] = [[], [], []]
    for row in findings["correlations"]:
        rest = {f"{key}_without": row["without"][key] for key in ("pearson", "spearman")}
        probes = benchmarks[row["a"]]["probe"] + benchmarks[row["b"]]["probe"]
        a, b = (row["b"], row["a"]) if probes == 1 else (row["a"], row["b"])
        by_probes[probes].append(row | rest | {"a": titles[a], "b": titles[b]})
    signature = _each(findings, "signature")
    for row in signature:
        row |= {"others_low": min(row["others"].values()), "others_high": max(row["others"].values())}
    others = [Column("others_low", "Others' lowest z", signed), Column("others_high", "Others' highest z", signed)]
    contrasts = [row | {"pair": kind} for kind, one in findings["contrasts"].items() for row in one["topics"]]
    contrast = [
        Column("pair", "Pair"),
        Column("name", "Topic"),
        Column("z", "Social minus STEM", signed, ("low", "high")),
        P,
        Column("z_without", "Without the extreme bin", signed),
        Column("z_without_same_scale", "Without, z kept", signed),
    ]
    return {
        "correlations": Table("Correlations between maps", columns, by_probes[0], True),
        "probes": Table("Held-out probes against the design", columns, sorted(by_probes[1], key=lambda row: row["a"])),
        "signature_bins": Table("Signature bins", [BENCHMARK, _BIN, _Z, *others], signature, True),
        "contrasts": Table("Topic contrasts", contrast, contrasts, True),
    }


def _agreement_tables(findings: Finding) -> dict[str, Table]:
    rows = [row | {"benchmark": row["title"]} for row in findings["agreement"]]
    first = [BENCHMARK, Column("against", "Against")]
    columns = [
        Column("pearson", "r", fixed),
        Column("spearman", "By rank", fixed),
        Column("disputed_bins", "Bins where they disagree", whole),
        REASON,
    ]
    noisy = {"disputed_bins": None, "reason": "a map cannot be told from noise"}
    lead = findings["score"].capitalize()
    return {
        "agreement": Table(
            f"{lead} against the other scores",
            first + columns,
            [row if row["comparable"] else row | noisy for row in rows],
            True,
        ),
        "disputed_bins": Table(
            "The bins where the scores disagree most",
            [*first, _BIN, Column("z", f"{lead}, z", signed), Column("z_against", "The other score, z", signed)],
            [row | disputed for row in rows for disputed in row["disputed"]],
        ),
    }


def _study_tables(findings: Finding) -> dict[str, Table]:
    cost = [
        Column("stage", "Stage"),
        Column("jobs", "Jobs", whole),
        Column("seconds", "Seconds", whole),
        Column("gpu_hours", "GPU hours", fixed),
        Column("tokens", "Tokens", whole),
        Column("ran_on", "Ran on"),
    ]
    stages = [
        stage
        | {"gpu_hours": stage["gpu_seconds"] / 3600 or None, "tokens": stage["tokens"] or None}
        | {"ran_on": ", ".join(stage["devices"] + stage["precisions"]) or None}
        for stage in sorted(findings["about"].get("cost", []), key=lambda stage: -stage["seconds"])
    ]
    if len(stages) > 1:
        total = {key: sum(stage[key] or 0 for stage in stages) or None for key in ("jobs", "seconds", "gpu_hours")}
        stages.insert(0, {"stage": "All stages"} | total)
    largest = [_BIN, Column("tokens", "Tokens", whole), Column("token_share", "Share", percent)]
    return {
        "cost": Table("Time in finished jobs", cost, stages),
        "largest_bins": Table("The largest bins", largest, (findings["skew"] or {}).get("largest", [])),
    }
