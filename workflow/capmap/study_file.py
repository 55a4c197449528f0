"""Reads a study from its file. A user's study replaces the demo, and is never merged with it."""

import os
from collections.abc import Sequence
from typing import Any

from capmap import HOME
from capmap.errors import InputError
from capmap.files import PathLike
from capmap.stages import check_study
from capmap.stored_study import kept_settings
from capmap.study import Study
from capmap.yaml_file import read_yaml, validate

DEMO = HOME / "config" / "config.yaml"


def _merged(base: Any, update: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return base | {key: _merged(base.get(key), value) for key, value in update.items()}


def _at_home(value: Any) -> Any:
    """The demo names its files from capmap's own folder, wherever it is run."""
    if isinstance(value, dict):
        return {key: _at_home(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_at_home, value))
    return os.path.relpath(HOME / value) if isinstance(value, str) and value.startswith("resources/") else value


def load_study(paths: Sequence[PathLike], overrides: dict[str, Any] | None = None) -> Study:
    """Later files override earlier ones. `overrides`, from Snakemake's `--config`, come last."""
    content: dict[str, Any] = {} if paths else _at_home(read_yaml(DEMO))
    for path in paths:
        if not isinstance(settings := read_yaml(path), dict):
            raise InputError(f"{path} is not a study: it needs name, model, corpus and benchmarks. See `capmap init`.")
        content = _merged(content, settings)
    content, source = _merged(content, overrides or {}), ", ".join(map(str, paths or [DEMO]))
    study = validate(Study, content, source)
    if study.attribution.rank and (kept := kept_settings(study.name)):
        study = validate(Study, _merged(kept, {key: value for key, value in content.items() if value}), source)
    check_study(study)
    return study
