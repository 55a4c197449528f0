import shutil

import numpy as np
import polars as pl
import pytest

from analysis.simulate import draw_scores, taxonomy_of
from capmap.analysis.difference import compare_maps
from capmap.analysis.maps import Bins
from capmap.analysis.replicates import summarise
from capmap.analysis.statistics import standardise
from capmap.errors import InputError
from capmap.reuse.diffing import ScoreDiff, diff
from capmap.scores import INFLUENCE, RELIANCE

SHAPE, PROJECTIONS = (8, 8), 8


def compare(rng, truth, change, own_noise, documents=32):
    """B has A's documents and their noise, on another scale, with noise of its own."""
    a = draw_scores(rng, truth, documents, PROJECTIONS)
    added = np.repeat(change.ravel(), documents) + own_noise * rng.normal(size=len(a))
    b = a.with_columns(score=(pl.col("score") + added) * 0.01 + 5)
    first, second = (summarise([scores], PROJECTIONS) for scores in (a, b))
    bins = Bins(first, taxonomy_of(*SHAPE))
    return compare_maps(first, second, bins), bins


@pytest.mark.parametrize("own_noise", [0.3, 3])
def test_equal_maps_are_not_told_apart_even_if_one_is_much_noisier(own_noise):
    rng = np.random.default_rng(0)
    runs = [compare(rng, rng.normal(scale=0.7, size=SHAPE), np.zeros(SHAPE), own_noise)[0] for _ in range(50)]
    table = pl.concat(run.table for run in runs)
    covered = ((table["low"] <= 0) & (table["high"] >= 0)).mean()
    fired = np.mean([run.between["verdict"] == "signal" for run in runs])
    print(f"covered {covered:.3f}, fired {fired:.3f}, named {table['supported'].sum()}")
    assert all(run.comparable for run in runs)
    assert 0.935 <= covered <= 0.97 and fired <= 0.1
    assert np.mean([run.table["supported"].any() for run in runs]) <= 0.05


def test_pairing_finds_changes_within_each_maps_own_error():
    rng, found, false, covered = np.random.default_rng(1), 0, 0, []
    for _ in range(20):
        truth = rng.normal(size=64)
        # Neighbours in rank swap their values, which leaves every other bin's standing as it was.
        swapped, moved = truth.copy(), np.argsort(truth)[[20, 22, 24, 30, 32, 34]]
        swapped[moved] = truth[np.roll(moved, 3)]
        table = compare(rng, truth.reshape(SHAPE), swapped - truth, 0.2)[0].table
        named = table["supported"].to_numpy()
        found, false = found + named[moved].sum(), false + np.delete(named, moved).sum()
        gap = standardise(swapped) - standardise(truth)
        covered.append((table["low"].to_numpy() <= gap) & (gap <= table["high"].to_numpy()))
    print(f"found {found} of 120, false {false}, covered {np.mean(covered):.3f}")
    assert found >= 100 and false <= 0.1 * (found + false) and np.mean(covered) >= 0.93


def test_no_bin_is_named_against_a_map_of_noise():
    rng = np.random.default_rng(2)
    one, bins = compare(rng, np.zeros(SHAPE), rng.normal(size=SHAPE), 0.1)
    assert not one.table["supported"].any()
    assert "the map of A cannot be told from noise" in ScoreDiff(INFLUENCE, bins, {"b": one}).verdict("b")


def test_two_models_on_one_sample(study, run_study, instruct, tmp_path, capmap):
    other = run_study(instruct)
    printed = capmap("diff", study.root, other.root, "--out", tmp_path)
    for score, name in (RELIANCE, "reliance_difference.csv"), (INFLUENCE, "difference.csv"):
        table = pl.read_csv(tmp_path / name)
        for side, layout in ("a", study), ("b", other):
            np.testing.assert_allclose(table[f"z_{side}"], pl.read_csv(layout.of_score(score).table)["z"])
    assert (table["low"] < table["difference"]).all() and "also differ" not in printed
    assert (tmp_path / "difference.png").is_file() and (tmp_path / "difference_supported.pdf").is_file()
    assert (diff(study.root, study.root).table["difference"] == 0).all()


def test_another_sample_is_refused(study, tmp_path):
    copy = shutil.copytree(study.root, tmp_path / "other")
    shard = copy / "sample/shards/1.parquet"
    pl.read_parquet(shard).slice(1).write_parquet(shard)
    with pytest.raises(InputError, match="not of one sample: of their 56 and 55 documents, 55 are the same"):
        diff(study.root, copy)
    with pytest.raises(InputError, match="has no study"):
        diff(study.root, tmp_path)
