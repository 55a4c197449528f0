"""The report's tables on the unlearning experiment."""

from capmap.analysis.statistics import Finding
from capmap.report.table import BENCHMARK, REASON, Column, P, Table
from capmap.report.text import fixed, p_value, percent, signed, significant, whole

_TESTS = {"topic_t": "Mean of topics, t", "wilcoxon": "Median of pairs, Wilcoxon"}


def unlearning_tables(findings: Finding) -> dict[str, Table]:
    titles = {name: one["title"] for name, one in findings["benchmarks"].items()}
    results = {result["title"]: result for result in findings["unlearning"]["benchmarks"].values()}

    def rows(key: str) -> list[Finding]:
        return [row | {"benchmark": title} for title, result in results.items() for row in result[key]]

    def tests(measure: str, caption: str, estimate: Column) -> Table:
        found = [
            result["tests"][f"{measure}_held_out"][test]
            | {"benchmark": title, "test": label, "all": result["tests"][f"{measure}_all"][test]["estimate"]}
            for title, result in results.items()
            for test, label in _TESTS.items()
        ]
        columns = [BENCHMARK, Column("test", "Test"), Column("n", "n", whole), estimate, Column("p", "p", p_value), P]
        return Table(caption, [*columns, Column("all", "d on all questions", estimate.write), REASON], found, True)

    damage = [
        {"benchmark": title, "arm": arm}
        | {f"to_{row['evaluated']}": row["damage"] for row in result["damage"] if row["arm"] == arm}
        | ({"selectivity": result["selectivity"], "reason": result["selectivity_reason"]} if arm == "influence" else {})
        for title, result in results.items()
        for arm in ("influence", "random")
        if result["damage"]
    ]
    evaluated = [Column(f"to_{name}", title, signed) for name, title in titles.items()]
    arm, arms = Column("arm", "Arm"), Column("arms", "Arms", whole)
    baseline = [
        Column("questions", "Questions", whole),
        Column("accuracy", "Accuracy, %", fixed),
        Column("log_prob", "Log-probability", fixed),
    ]
    ends = ("low", "high")
    return {
        "unlearning": tests(
            "accuracy", "Accuracy, on held-out questions", Column("estimate", "d, points", signed, ends)
        ),
        "unlearning_log_prob": tests(
            "log_prob",
            "The answer's log-probability, on held-out questions",
            Column("estimate", "d, nats", significant, ends),
        ),
        "damage": Table(
            "Mean damage to every benchmark, in points",
            [
                Column("benchmark", "Unlearned for"),
                arm,
                *evaluated,
                Column("selectivity", "Selectivity", fixed),
                REASON,
            ],
            damage,
            True,
        ),
        "shortlists": Table(
            "How far each forget set can be trusted",
            [
                BENCHMARK,
                Column("topic", "Topic"),
                Column("shortlisted", "Shortlisted", whole),
                Column("stability", "Shared by two halves of the projections", percent),
                Column("stability_by_chance", "By chance", percent),
                Column("missed", "Missed by the shortlist", percent),
            ],
            rows("shortlists"),
        ),
        "forgotten_bins": Table(
            "The bins that were forgotten",
            [BENCHMARK, Column("topic", "Topic"), Column("formats", "Formats")],
            [row | {"formats": "; ".join(row["formats"])} for row in rows("bins")],
        ),
        "stops": Table(
            "Why the arms stopped",
            [BENCHMARK, arm, Column("stop", "Stop"), arms, Column("steps", "Median steps", whole)],
            rows("stops"),
        ),
        "skipped_arms": Table("Arms that were skipped", [BENCHMARK, arms, REASON], rows("skipped")),
        "baselines": Table(
            "Before unlearning, on held-out questions",
            [BENCHMARK, *baseline],
            [row | {"benchmark": titles[row["benchmark"]]} for row in findings["unlearning"]["baselines"]],
        ),
    }
