"""`capmap check`: the faults that a run would meet, the bill for it, and the finished work that it would redo."""

import shutil
import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import constants

from capmap import hub
from capmap.cluster import preflight
from capmap.cluster import slurm as scheduler
from capmap.cluster.costs import RATES, Sizes, job_costs, known_sizes
from capmap.cluster.site import Site, load_site, site_path
from capmap.cluster.status import print_table, records_of
from capmap.errors import InputError
from capmap.launch import open_study, pending_jobs
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.sources import is_on_hub
from capmap.stages import STAGES, Shaping, ran_on_gpu, settings_of

Found = TypeVar("Found")


class Faults(list[str]):
    def attempt(self, what: str, check: Callable[..., Found], *arguments: Any) -> Found | None:
        try:
            found = check(*arguments)
        except InputError as error:
            self.append(what)
            print(f"FAULT  {what}: " + str(error).replace("\n", "\n       "))
            return None
        print(f"ok     {what}")
        return found


def _inspect(plan: Plan, layout: Layout, faults: Faults) -> Sizes:
    models = {
        name: faults.attempt(f"model {name}", preflight.check_model, name)
        for name in dict.fromkeys(plan.models.values())
    }
    if plan.study.sketched and all(models[plan.models[role]] for role in ("documents", "queries")):
        faults.attempt("the query model has the base model's layers", preflight.check_same_layers, plan)
    corpus_bytes = faults.attempt("corpus", preflight.check_corpus, plan)
    counts = [
        faults.attempt(f"benchmark {name}", preflight.check_benchmark, plan, name) for name in plan.study.benchmarks
    ]
    base = models.get(plan.study.model.documents)
    sizes = known_sizes(plan, layout, hub.count_parameters(base) if base else None, corpus_bytes or 0)
    return replace(sizes, questions=statistics.mean(filter(None, counts))) if all(counts) else sizes


def _forecast(plan: Shaping, layout: Layout, sizes: Sizes, site: Site, pending: set[tuple[str, str]] | None) -> float:
    """Prints the bill for the pending jobs, or for all. Returns the storage that they add."""
    costs, redone = job_costs(plan, sizes, site.gpu_speed), []
    rows: list[list[Any]] = []
    for stage, records in records_of(plan, layout).items():
        due = [record for name, record in records.items() if pending is None or (stage, name) in pending]
        done = [record for record in records.values() if record.get("state") == "done"]
        alike = [r["seconds"] for r in done if r["settings"] == settings_of(plan, stage, r["job"])]
        # A job that was skipped, or ran on a laptop, says nothing about GPU hours.
        on_gpu = STAGES[stage].model(plan)
        measured = alike if not on_gpu or all(map(ran_on_gpu, done)) else []
        hours = (statistics.mean(measured) if measured else costs[stage].seconds) / 3600
        if (again := sum(record.get("state") == "done" for record in due)) and on_gpu and pending is not None:
            redone.append(f"{again:,} finished {stage} job{'s' * (again > 1)} (about {again * hours:,.2f} GPU hours)")
        if due:
            spent = [len(due) * hours, None] if on_gpu else [None, len(due) * hours]
            stored = (len(due) - again) * costs[stage].storage / 1e9
            rows.append([stage, len(due), *spent, stored, "measured" if measured else "stated"])
    if not rows:
        print("\nNothing is left to run.")
        return 0
    total = [sum(row[column] or 0 for row in rows) for column in range(1, 5)]
    print("\nForecast for the jobs still to run:")
    print_table([*rows, ["total", *total, None]], ["stage", "jobs", "GPU hours", "CPU job hours", "GB", "rate"])
    print(
        f"\nIt assumes {sizes.parameters / 1e9:.2g}B parameters, {sizes.documents:,.0f} distinct documents, full bins, "
        f"and every arm at its step limit.\nStated rates are for a GPU at {site.gpu_speed:g} times an H100's speed. "
        "Measured ones are the means of this study's finished jobs.\n" + RATES
    )
    if redone:
        print(
            "\nWARNING: this run would redo " + "; ".join(redone) + ".\n`capmap run STUDY -n` gives each job's reason."
        )
    return total[3] * 1e9


def _check_disk(folder: Path, needed: float) -> None:
    existing = next(place for place in [folder.absolute(), *folder.absolute().parents] if place.exists())
    if (free := shutil.disk_usage(existing).free) < needed:
        raise InputError(
            f"{folder} needs about {needed / 1e9:,.0f} GB and has {free / 1e9:,.0f} GB. Use a larger disk."
        )


def check(study: str, slurm: bool) -> None:
    plan, site, faults = Shaping(open_study(study)), load_site(), Faults()
    layout, corpus = Layout.of(plan.study.name), plan.study.corpus
    sizes = _inspect(plan, layout, faults)
    if slurm or (site != Site() and scheduler.available()):
        faults.attempt("partitions", preflight.check_partitions, site)
        faults.attempt("account and QoS", preflight.check_account, site)
    else:
        print(f"-      partitions: not checked. Fill in {site_path()} on a login node, or pass --slurm.")
    pending = faults.attempt("plan", pending_jobs, study) if not faults else None
    storage = _forecast(plan, layout, sizes, site, pending)
    print()
    faults.attempt("disk for results", _check_disk, Path(layout.root), storage)
    if not all(hub.cached_data(source) for source in corpus.files if is_on_hub(source)):
        faults.attempt("disk for the download (HF_HOME)", _check_disk, Path(constants.HF_HUB_CACHE), sizes.corpus_bytes)
    if faults:
        raise InputError(f"{study} would not run: see {', '.join(faults)} above.")
