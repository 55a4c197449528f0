"""Runs one job, and keeps a record of its state, settings, counts and speed."""

import gc
import importlib
import os
import signal
import socket
import sys
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from capmap.errors import InputError, suggest
from capmap.files import write_json
from capmap.layout import Layout
from capmap.stages import STAGES, Shaping, job_name, jobs_of, settings_of, step_of, typed
from capmap.stored_study import read_stored
from capmap.study import Study

RECORDED_PACKAGES = ["capmap", "torch", "transformers", "bergson", "peft", "polars", "numpy", "scipy"]


def _terminated(number: int, frame: FrameType | None) -> None:
    raise SystemExit("Ended from outside: cancelled, preempted or out of time.")


def main(stage: str, root: str, assignments: Sequence[str]) -> None:
    """Sets the process up, before any numerical library is imported."""
    if threads := os.environ.get("OMP_NUM_THREADS"):  # Snakemake's share for this job
        for pool in "POLARS_MAX_THREADS", "RAYON_NUM_THREADS":
            os.environ.setdefault(pool, threads)
    # On the shared file system, so that only the first job compiles.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(Path(root).absolute().parent / ".kernels"))
    signal.signal(signal.SIGTERM, _terminated)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    # Importing torch makes millions of lasting objects. Searching them for garbage would cost each job two seconds.
    gc.set_threshold(200_000)
    run_job(stage, root, assignments)
    gc.freeze()


def run_stages(study: Study, layout: Layout, stages: Iterable[str]) -> None:
    """Every job of these stages, in this process. On a tiny model, importing torch takes longer than a job."""
    write_json(layout.study, study.model_dump())
    for stage in stages:
        for job in jobs_of(Shaping(study), stage) if stage != "join" else ():  # it serves only Snakemake
            run_job(stage, layout.root, [f"{name}={value}" for name, value in job.items()])


def run_job(stage: str, root: str, assignments: Sequence[str]) -> None:
    if stage not in STAGES:
        raise InputError(f"There is no stage '{stage}'. {suggest(stage, STAGES)}")
    given = dict(assignment.partition("=")[::2] for assignment in assignments)
    if set(given) != set(STAGES[stage].wildcards):
        raise InputError(f"{stage} takes {' '.join(f'{name}=...' for name in STAGES[stage].wildcards) or 'no more'}.")
    layout, job = Layout(root), typed(given)
    study = read_stored(layout)

    path = layout.record.format(stage=stage, job=job_name(stage, job))
    record: dict[str, Any] = {
        "stage": stage,
        "job": job,
        "state": "running",
        "started": time.time(),
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "settings": settings_of(Shaping(study), stage, job),
    }
    write_json(path, record)
    try:
        module, score = importlib.import_module(f"capmap.jobs.{STAGES[stage].module}"), STAGES[stage].score
        function = partial(getattr(module, step_of(stage)), score=score) if score else getattr(module, stage)
        record |= {"counts": dict(function(study, layout, **job) or {}), "state": "done"}
    except BaseException as error:
        explained = isinstance(error, InputError | SystemExit)
        record |= {"state": "failed", "error": str(error) if explained else f"{type(error).__name__}: {error}"}
        raise
    finally:
        versions = {name: sys.modules[name].__version__ for name in RECORDED_PACKAGES if name in sys.modules}
        spent = {"seconds": time.time() - record["started"], "cpu_seconds": time.process_time()}
        write_json(path, record | spent | {"versions": versions})
    counts = ", ".join(f"{name} {value}" for name, value in record["counts"].items())
    print(f"{' '.join([stage, *assignments])}: done in {time.time() - record['started']:.1f} s. {counts}")
