"""The mean z of each topic and format, and the contrast between two benchmarks' topics."""

from dataclasses import dataclass

import numpy as np

from capmap.analysis.maps import Bins, Map
from capmap.analysis.profiles import most_extreme, without
from capmap.analysis.statistics import (
    Array,
    Finding,
    adjust,
    average,
    leading,
    margin,
    skewness,
    standardise,
    two_sided_p,
    upper_margin,
)


@dataclass(frozen=True)
class _Errors:
    """Of each label's mean z. Bins of one topic share a projection's error, so they are summed within a replicate."""

    shared: Array
    # Bins that were measured once have no residual. They are given the variance of a typical document.
    lone: Array
    freedom: Array
    skew: Array | float = 0.0


def _means(values: Array, labels: Array, count: int) -> Array:
    present = np.isfinite(values)
    sizes = np.bincount(labels[present], minlength=count)
    return np.bincount(labels[present], values[present], count) / np.where(sizes, sizes, np.nan)


def _errors(one: Map, labels: Array, count: int) -> _Errors | None:
    if one.cells is None:
        return None
    present = np.isfinite(one.z)
    sizes = np.maximum(np.bincount(labels[present], minlength=count), 1)
    shared, replicates = np.zeros((count, one.cells.errors.shape[1])), np.zeros(count)
    np.add.at(shared, labels, one.cells.errors)
    np.maximum.at(replicates, labels, one.replicates)
    once = present & np.isnan(one.se)
    lone = np.bincount(labels[once], average(one.se**2 * one.documents) / one.documents[once], count)
    scale = sizes * one.sd
    shared, freedom = shared / scale[:, None], np.where(replicates > 1, replicates - 1, np.nan)
    return _Errors(shared, lone / scale**2, freedom, skewness(shared[:, :-1], freedom) if one.long_tailed else 0.0)


def _tested(estimate: Array, errors: _Errors | None) -> dict[str, Array]:
    se = freedom = np.full(len(estimate), np.nan)
    if errors:
        se, freedom = np.sqrt((errors.shared**2).sum(axis=1) + errors.lone), errors.freedom
    se = np.where(se > 1e-9, se, np.nan)
    skew = errors.skew if errors else 0.0
    low, high = estimate - margin(se, freedom), estimate + upper_margin(se, freedom, skew)
    return {"z": estimate, "low": low, "high": high, "p_bh": adjust(two_sided_p(estimate / se, freedom, skew))}


def _rows(names: list[str], columns: dict[str, Array]) -> list[Finding]:
    order = leading(columns["z"], len(names))
    return [{"id": i, "name": names[i], **{key: values[i] for key, values in columns.items()}} for i in order]


def marginals(one: Map, labels: Array, names: list[str]) -> list[Finding]:
    """Highest first. `z_without` leaves out the map's most extreme bin and takes z again."""
    count = len(names)
    rest = _means(standardise(without(one.mean, most_extreme([one]))), labels, count)
    return _rows(names, _tested(_means(one.z, labels, count), _errors(one, labels, count)) | {"z_without": rest})


def contrast(social: Map, stem: Map, bins: Bins, extreme: int | None) -> Finding:
    """Social minus STEM topic marginals, and the same without the extreme bin, with z taken again or kept."""
    names = bins.taxonomy.topics.names

    def gap(a: Array, b: Array) -> Array:
        return _means(a, bins.topic, len(names)) - _means(b, bins.topic, len(names))

    a, b = (_errors(one, bins.topic, len(names)) for one in (social, stem))
    errors = None
    if a and b and a.shared.shape == b.shared.shape:
        errors = _Errors(a.shared - b.shared, a.lone + b.lone, np.minimum(a.freedom, b.freedom))
    rest = [without(one.z, extreme) for one in (social, stem)]
    columns = _tested(gap(social.z, stem.z), errors)
    columns |= {"z_without": gap(*map(standardise, rest)), "z_without_same_scale": gap(*rest)}

    def largest(key: str) -> Finding | None:
        found = leading(np.abs(columns[key]), 1)
        return {"name": names[found[0]], "z": columns[key][found[0]]} if found else None

    return {
        "topics": _rows(names, columns),
        "without": None if extreme is None else bins.describe(extreme)["name"],
        "largest": largest("z"),
        "largest_without": largest("z_without"),
        "largest_without_same_scale": largest("z_without_same_scale"),
    }
