"""A study's fetched models, loaded for a job."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from capmap.errors import InputError
from capmap.files import read_json
from capmap.layout import Layout
from capmap.study import Study

if TYPE_CHECKING:
    from capmap.engine.hardware import Hardware
    from capmap.engine.language_model import LanguageModel
    from capmap.engine.runner import Runner
    from capmap.engine.sketching import Sketcher


def fetched(layout: Layout, role: str) -> dict[str, Any]:
    return read_json(layout.model.format(role=role))


def folder_of(layout: Layout, role: str) -> Path:
    model = fetched(layout, role)
    if not Path(model["path"]).is_dir():
        name = model["name"] if model["local"] else f"hf download {model['name']} --revision {model['revision']}"
        raise InputError(f"The model at {model['path']} is gone, or this node cannot see it. Restore it: {name}")
    return Path(model["path"])


def hardware_of(study: Study) -> "Hardware":
    from capmap.engine.hardware import choose_hardware

    return choose_hardware(**study.engine.model_dump(exclude={"fp8"}))


def language_model(study: Study, layout: Layout, role: str = "documents") -> "LanguageModel":
    from capmap.engine.language_model import LanguageModel

    return LanguageModel.load(folder_of(layout, role), hardware_of(study))


def sketcher_of(study: Study, model: "LanguageModel", fp8: bool = False, only: str | None = None) -> "Sketcher":
    """Make every sketch of the study, or `only` one."""
    from capmap.engine.sketching import Sketcher

    settings = study.attribution
    shapes = {only: settings.shapes[only]} if only else settings.shapes
    return Sketcher(model, settings.projections, shapes, settings.seed, fp8)


def origin_of(layout: Layout, role: str, sketcher: "Sketcher") -> dict[str, str]:
    """A model's fingerprint covers its tokenizer."""
    return sketcher.fingerprints | {f"{role}_model": fetched(layout, role)["fingerprint"]}


def speed(runner: "Runner") -> dict[str, Any]:
    """Since the model was loaded."""
    return runner.describe() | {"tokens_per_second": round(runner.tokens / (time.monotonic() - runner.loaded_at), 1)}
