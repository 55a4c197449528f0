"""Looks, in seconds, for what would fail hours later. Each check raises an InputError."""

import contextlib
import getpass
import json
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants

from capmap import hub
from capmap.benchmarks.loading import load_questions
from capmap.cluster import slurm
from capmap.cluster.site import Site, site_path
from capmap.corpus.documents import PATIENCE, fields_of, read_documents
from capmap.corpus.labelling import by_columns
from capmap.errors import InputError, suggest
from capmap.plan import Plan
from capmap.sources import is_on_hub, local_files

FILES_OPENED = 20
SHAPE = ["model_type", "hidden_size", "intermediate_size", "num_hidden_layers", "n_embd", "n_layer"]


def _reachable(repo: str, kind: str, revision: str | None) -> None:
    with hub.reaching(repo):
        if kind == "model":  # a file, since a gated repository shows its description to anyone
            HfApi().get_hf_file_metadata(url=f"{constants.ENDPOINT}/{repo}/resolve/{revision or 'main'}/config.json")
        else:
            HfApi().auth_check(repo, repo_type=kind)


def check_model(name: str) -> Path | None:
    """Its folder, if it is on this machine already."""
    if folder := hub.find_model(name):
        hub.require_whole(folder, name)
        return folder
    repo, _, revision = name.partition("@")
    _reachable(repo, "model", revision or None)
    return None


def check_same_layers(plan: Plan) -> None:
    folders = [hub.find_model(plan.models[role]) for role in ("documents", "queries")]
    configs: list[Any] = [json.loads((folder / "config.json").read_bytes()) for folder in folders if folder]
    for key in SHAPE if len(configs) == 2 else ():
        if configs[0].get(key) != configs[1].get(key):
            raise InputError(f"model.documents and model.queries differ in {key}. Choose a model and its fine-tune.")


def check_corpus(plan: Plan) -> int:
    """Reads the beginning of some files. Returns the size of the local ones."""
    study = plan.study
    files = local_files(study.corpus.files, "corpus.files")
    opened = files[:: -(-len(files) // FILES_OPENED)] if files else []
    for file in opened:
        documents = list(islice(read_documents([file], fields_of(study), Counter()), PATIENCE + 1))
        if study.labels.method == "columns":
            by_columns(plan.taxonomy, [file])(documents)
    for address in filter(is_on_hub, study.corpus.files):
        if not hub.cached_data(address):
            repo, revision, _ = hub.parse_address(address)
            _reachable(repo, "dataset", revision)
    return sum(file.stat().st_size for file in files)


def check_benchmark(plan: Plan, name: str) -> int:
    """Benchmarks are small, so this loads one whole. Returns its number of questions."""
    return len(load_questions(name, plan.study.benchmarks[name])[0])


def check_partitions(site: Site) -> None:
    gres: dict[str, str] = {}
    for line in slurm.ask("sinfo", "--noheader", "--format=%R|%G"):
        name, _, resources = line.partition("|")
        gres[name] = f"{gres.get(name, '')},{resources}"
    for key in "cpu_partition", "gpu_partition":
        for name in filter(None, (getattr(site, key) or "").split(",")):
            if name not in gres:
                raise InputError(f"There is no partition '{name}'. {suggest(name, gres)} Set {key} in {site_path()}.")
    wanted = f",gpu:{site.gpu_type}:" if site.gpu_type else ",gpu:"
    offered = "".join(gres[name] for name in site.gpu_partition.split(","))
    if wanted not in offered:
        raise InputError(
            f"The partition {site.gpu_partition} has no {site.gpu_type or 'GPU'}; it offers '{offered.strip(',')}'. "
            f"Set gpu_partition and gpu_type in {site_path()}."
        )


def check_account(site: Site) -> None:
    associations: list[list[str]] = []
    with contextlib.suppress(InputError):  # not every cluster keeps accounts
        rows = slurm.ask("sacctmgr", "-nP", "show", "associations", f"user={getpass.getuser()}", "format=account,qos")
        associations = [row.split("|") for row in rows]
    for column, key in enumerate(["account", "qos"]):
        known = {name for association in associations for name in association[column].split(",") if name}
        if (name := getattr(site, key)) and known and name.lower() not in known:
            raise InputError(f"You have no {key} '{name}'. {suggest(name, known)} Set {key} in {site_path()}.")
