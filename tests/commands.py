"""capmap and Snakemake as users start them."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

CAPMAP = [str(Path(sys.executable).parent / "capmap")]


def capmap(folder, *arguments, succeeds=True, before=(), **options):
    """Its output."""
    command = [*before, *CAPMAP, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
    return done.stdout


def jobs_in(output):
    """By stage, the names of the jobs that Snakemake ran or would run."""
    jobs = defaultdict(set)
    for stage, name in re.findall(r"^ +log: results/[^/]+/logs/(\w+)/(\S+)\.log$", output, re.MULTILINE):
        jobs[stage].add(name)
    return dict(jobs)


def assert_same_tables(first, second, names=("reliance.csv", "influence.csv", "damage.csv", "pairs.csv", "tests.csv")):
    for name in names:
        tables = [pl.read_csv(Path(folder) / "results/tiny" / name) for folder in (first, second)]
        assert len(tables[0])
        assert_frame_equal(*tables, rel_tol=1e-4, abs_tol=1e-6)
