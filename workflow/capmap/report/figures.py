"""figures/, as PDF and PNG. A figure is left out when there is nothing to draw."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from capmap.analysis.evidence import Evidence
from capmap.analysis.statistics import Array, Finding
from capmap.files import aside
from capmap.report import heatmaps, style
from capmap.report.tables import feature_title
from capmap.report.text import shorten

Named = Iterator[tuple[str, Figure]]

_LOW, _HIGH = style.SCALE[1], style.SCALE[-1]
_THEME = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=0.85),
    "font.family": "DejaVu Sans",
    "grid.color": "#e8eaee",
    "axes.edgecolor": "#d3d7de",
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    # A label between dollar signs stays text.
    "text.parse_math": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


def write_score_figures(evidence: Evidence, findings: Finding, out: Path) -> list[Path]:
    figures = (named for draw in (_maps, _summaries, _contrasts) for named in draw(evidence, findings))
    return save_figures(((evidence.score.prefix + name, figure) for name, figure in figures), out)


def write_study_figures(evidence: Evidence, findings: Finding, out: Path) -> list[Path]:
    return save_figures((named for draw in (_unlearning, _skew) for named in draw(evidence, findings)), out)


def save_figures(figures: Named, out: Path) -> list[Path]:
    """`figures` draws lazily, so that the theme applies."""
    out.mkdir(parents=True, exist_ok=True)
    written = []
    with mpl.rc_context(_THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name, figure in figures:
            for suffix, metadata in ("png", {}), ("pdf", {"CreationDate": None}):
                written.append(out / f"{name}.{suffix}")
                with aside(written[-1]) as partial:
                    figure.savefig(partial, dpi=200, metadata=metadata)
                # The first save has settled the layout.
                figure.set_layout_engine("none")
    return written


def _floats(values: list) -> Array:
    return np.array(values, float)


def _reach(values: list[Array]) -> float:
    return float(np.nanmax(np.abs(np.concatenate([*map(np.ravel, values), [1e-12]]))))


def _title(one: Finding) -> str:
    """A figure travels without its report, so it carries the warning."""
    return (heatmaps.NOISE_MARK if one["noise"]["verdict"] in ("noise", "unknown") else "") + one["title"]


def _maps(evidence: Evidence, findings: Finding) -> Named:
    drawn = [one for one in findings["benchmarks"].values() if one["sd"]]
    core, score = [one for one in drawn if not one["probe"]], evidence.score
    for name, group in ("map", core), ("probes", [one for one in drawn if one["probe"]]):
        if group:
            z = {_title(one): _floats(one["z"]) for one in group}
            yield name, heatmaps.maps(z, evidence.bins, f"{score.title}, z")
    halves = {_title(one): (one["correctness"] or {}).get("difference") for one in core}
    if difference := {title: _floats(values) for title, values in halves.items() if values}:
        yield "correctness", heatmaps.maps(difference, evidence.bins, "z(right) \N{MINUS SIGN} z(wrong)")
    if parts := {_title(one): 100 * _floats(one["weighted"]["part"]) for one in core if one["weighted"]}:
        label = f"Share of {score.name}, %"
        yield "weighted_map", heatmaps.maps(parts, evidence.bins, label, _reach(list(parts.values())))


def _summaries(evidence: Evidence, findings: Finding) -> Named:
    benchmarks = {name: one for name, one in findings["benchmarks"].items() if one["sd"]}
    titles = list(map(_title, benchmarks.values()))
    if len(benchmarks) > 1:
        place = {name: i for i, name in enumerate(benchmarks)}
        grids = {key: np.eye(len(place)) for key in ("Pearson", "Spearman")}
        for row in findings["correlations"]:
            for key, grid in grids.items():
                if row["a"] in place and row["b"] in place:
                    a, b = place[row["a"]], place[row["b"]]
                    grid[a, b] = grid[b, a] = row[key.lower()]
        yield "correlations", heatmaps.panels(grids, titles, titles, "Correlation", 1, annotate=True)

    taxonomy = evidence.bins.taxonomy
    for key, axis in ("topics", taxonomy.topics), ("formats", taxonomy.formats):
        if benchmarks and len(taxonomy.formats) > 1:
            grid = np.full((len(axis), len(benchmarks)), np.nan)
            for column, one in enumerate(benchmarks.values()):
                grid[[row["id"] for row in one[key]], column] = [row["z"] for row in one[key]]
            order = np.argsort(-grid[:, 0])
            names = [style.short_names(axis)[i] for i in order]
            panel, label = {f"Mean z by {key[:-1]}": grid[order]}, f"{evidence.score.title}, mean z"
            yield f"marginals_{key}", heatmaps.panels(panel, names, titles, label, _reach([grid]), annotate=True)

    if benchmarks and findings["lexical"]:
        grid = _floats(
            [[one["lexical"][key]["spearman"] for one in benchmarks.values()] for key in findings["lexical"]]
        )
        features = list(map(feature_title, findings["lexical"]))
        yield "lexical", heatmaps.panels({"Lexical profile and z": grid}, features, titles, "Rank r", 1, annotate=True)

    ordered = [one for one in benchmarks.values() if one["noise"]["verdict"] in ("signal", "no_errors")]
    if split := {one["title"]: one["regimes"] for one in ordered if one["regimes"]}:
        figure = Figure(figsize=(5.2, 1 + 0.25 * len(split)), layout="constrained")
        ax, start = figure.subplots(), np.zeros(len(split))
        for kind, colour in ("interactional", "#e08214"), ("expository", "#542788"), ("neither", "#d3d7de"):
            counts = [regimes[kind] for regimes in split.values()]
            ax.barh(range(len(split)), counts, left=start, color=colour, label=kind.capitalize())
            start += counts
        _label_rows(ax, list(split))
        ax.set(xlabel="Bins among the top 20", xticks=range(0, 21, 5), xlim=(0, 20))
        figure.legend(loc="outside upper right", ncols=3, frameon=False)
        yield "regimes", figure


def _label_rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(*heatmaps.ticks(names))
    ax.set(ylim=(len(names) - 0.4, -0.6), ylabel="")


def _dot_panels(count: int, rows: int) -> tuple[Figure, list[Axes]]:
    across = min(count, 2)
    down = math.ceil(count / across)
    size = 1.2 + 3.2 * across, 0.3 + down * (1 + 0.16 * min(rows, style.MAX_TICKS))
    figure = Figure(figsize=size, layout="constrained")
    axes = [figure.add_subplot(down, across, i + 1) for i in range(count)]
    for ax in axes:
        ax.axvline(0, color=style.MUTED, linewidth=0.8)
        ax.locator_params(axis="x", nbins=5)
    return figure, axes


def _dots(ax: Axes, x: Array, y: Array) -> None:
    palette = {1: _HIGH, 0: style.MUTED, -1: _LOW}
    sns.scatterplot(x=x, y=y, hue=np.sign(x.round(9)), palette=palette, s=26, legend=False, zorder=3, ax=ax)


def _key(figure: Figure, filled: str, hollow: str) -> None:
    marks = [
        Line2D([], [], marker="o", linestyle="", color=_HIGH, markersize=4, label=filled),
        Line2D([], [], marker="o", linestyle="", color=style.MUTED, fillstyle="none", markersize=4, label=hollow),
    ]
    figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)


def _contrasts(evidence: Evidence, findings: Finding) -> Named:
    contrasts = {kind: one for kind, one in findings["contrasts"].items() if one["topics"]}
    if not contrasts:
        return
    names = style.short_names(evidence.bins.taxonomy.topics)
    figure, axes = _dot_panels(len(contrasts), len(names))
    for ax, (kind, one) in zip(axes, contrasts.items(), strict=True):
        z, low, high, rest = (_floats([row[key] for row in one["topics"]]) for key in ("z", "low", "high", "z_without"))
        y = np.arange(len(z))
        ax.hlines(y, low, high, color=style.MUTED, linewidth=1)
        ax.scatter(rest, y, s=16, facecolor="none", edgecolor=style.MUTED, linewidth=0.8, zorder=2)
        _dots(ax, z, y)
        _label_rows(ax, [names[row["id"]] for row in one["topics"]])
        social, stem = (shorten(findings["benchmarks"][one[side]]["title"], 22) for side in ("social", "stem"))
        ax.set(title=kind.capitalize(), xlabel=f"{social}\nminus {stem}")
        if ax is not axes[0]:
            ax.sharex(axes[0])
    interval = "" if np.isnan(low).all() else ", 95% interval"
    _key(figure, f"Difference in mean z of {evidence.score.name}{interval}", "Without the extreme bin")
    axes[0].autoscale(axis="x")
    yield "contrasts", figure


def _unlearning(evidence: Evidence, findings: Finding) -> Named:
    if not evidence.unlearned or evidence.unlearned.pairs.is_empty():
        return
    names, titles = style.short_names(evidence.bins.taxonomy.topics), evidence.titles
    targets = {name: one["title"] for name, one in findings["unlearning"]["benchmarks"].items()}
    for name, key, unit in ("unlearning", "d", "points"), ("unlearning_log_prob", "d_log_prob", "nats"):
        if not (groups := evidence.unlearned.pairs.drop_nulls(key).partition_by("benchmark")):
            continue
        figure, axes = _dot_panels(len(groups), max(pairs["topic_id"].n_unique() for pairs in groups))
        for ax, pairs in zip(axes, groups, strict=True):
            means = (
                pairs.group_by("topic_id").agg(pl.col(key).mean()).sort(-pl.col(key), "topic_id").with_row_index("y")
            )
            seeds = pairs.join(means.select("topic_id", "y"), on="topic_id")
            ax.scatter(seeds[key], seeds["y"], s=12, facecolor="none", edgecolor=style.MUTED, linewidth=0.8, zorder=2)
            _dots(ax, means[key].to_numpy(), means["y"].to_numpy())
            _label_rows(ax, [names[i] for i in means["topic_id"]])
            ax.set(title=shorten(targets[pairs["benchmark"][0]], 30), xlabel=f"Damage beyond control, {unit}")
        _key(figure, "Mean of a topic", "One seed")
        yield name, figure

    results = {name: one["damage"] for name, one in findings["unlearning"]["benchmarks"].items() if one["damage"]}
    cells = {(name, row["arm"], row["evaluated"]): row["damage"] for name, rows in results.items() for row in rows}
    grids = {
        label: _floats([[cells[name, arm, evaluated] for evaluated in titles] for name in results])
        for arm, label in (("influence", "Targets forgotten"), ("random", "Controls forgotten"))
    }
    rows, limit = [f"For {targets[name]}" for name in results], max(_reach(list(grids.values())), 0.01)
    yield "damage", heatmaps.panels(grids, rows, list(titles.values()), "Points lost", limit, annotate=True)


def _skew(evidence: Evidence, findings: Finding) -> Named:
    shares = _floats((findings["skew"] or {}).get("shares", []))
    if (shares := shares[shares > 0]).size < 2:
        return
    figure = Figure(figsize=(6.8, 2.4), layout="constrained")
    each, summed = figure.subplots(1, 2)
    place = np.arange(1, len(shares) + 1)
    for ax, y, title in (each, shares, "Each bin"), (summed, shares.cumsum(), "Cumulative"):
        sns.lineplot(x=place, y=y, color=_HIGH, estimator=None, ax=ax)
        ax.set(title=title, xlabel="Bins, largest first", ylabel="Share of tokens")
        ax.locator_params(axis="x", integer=True)
    if shares[0] > 30 * shares[-1]:
        each.set_yscale("log")
    each.yaxis.set(major_formatter=FuncFormatter(lambda y, _: f"{100 * y:g}%"), minor_formatter=NullFormatter())
    summed.yaxis.set_major_formatter(PercentFormatter(1))
    summed.set_ylim(0, 1.03)
    yield "skew", figure
