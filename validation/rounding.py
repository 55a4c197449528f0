"""What bf16 does to real models' sketches, beside the noise by which capmap decides whether to use it.

python -m validation.rounding
"""

from pathlib import Path
from typing import Any

import polars as pl
import torch

from capmap import HOME
from capmap.engine.hardware import choose_hardware
from capmap.engine.language_model import LanguageModel
from capmap.engine.rounding import rounding_noise
from capmap.engine.sketching import Sketcher
from capmap.hub import fetch_model
from capmap.sketch_shapes import Shape
from capmap.study_file import load_study
from validation.printing import print_table

MODELS = [
    *(f"HuggingFaceTB/SmolLM2-{size}" for size in ("135M", "360M")),
    "openai-community/gpt2",
    *(f"EleutherAI/pythia-{size}" for size in ("70m", "160m", "410m")),
]
PAGES, MAX_TOKENS = 8, 512


def measure(name: str, texts: list[str]) -> dict[str, Any]:
    folder, sketches, losses, noise = Path(fetch_model(name)["path"]), [], [], 0.0
    for precision in "fp32", "bf16":
        model = LanguageModel.load(folder, choose_hardware(precision=precision))
        noise = rounding_noise(model) if precision == "bf16" else noise
        items = [item for item in model.encoder.documents(texts, MAX_TOKENS) if item]
        rows = list(Sketcher(model, 1, {"full": Shape(16)}, 0).sketch(items, range(1)))
        sketches.append(torch.cat([row[1]["full"] for row in rows]))
        losses.append(torch.cat([row[2] for row in rows]).mean().item())
    errors = (sketches[1] - sketches[0]).norm(dim=-1) / sketches[0].norm(dim=-1)
    return {"model": name, "noise": noise, "sketch_error": errors.median().item(), "loss_rise": losses[1] - losses[0]}


if __name__ == "__main__":
    pages = pl.read_ndjson(load_study([HOME / "config" / "web.yaml"]).corpus.files[0])
    chosen = pages["text"].sample(PAGES, seed=0).to_list()
    print_table("bf16 beside fp32", pl.DataFrame([measure(name, chosen) for name in MODELS]))
