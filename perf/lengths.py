"""Tokens a second in each pass of the engine, from very short documents to very long ones.

python perf/lengths.py
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import workloads
from capmap.attribution.sketches import sketch_items
from capmap.engine.adapters import Adapter
from capmap.engine.language_model import LanguageModel
from capmap.engine.sketching import Sketcher
from capmap.engine.text_models import Classifier
from capmap.sketch_shapes import Shape
from capmap.tokens import Item
from racing import GPU, HARDWARE, timed

LENGTHS = (8, 128, 1024, 4096)
TOKENS = 65_536 if GPU else 1024


def passes(scratch: Path) -> Iterator[tuple[str, Callable[[list[Item]], object]]]:
    """One model at a time, since three at 7B would crowd a GPU."""
    folder = workloads.language_model(HARDWARE, scratch)
    sketcher = Sketcher(LanguageModel.load(folder, HARDWARE), 1, {"full": Shape(16)}, 0)
    yield "sketch", lambda items: sketch_items(sketcher, items)
    sketcher = None
    adapter = Adapter(LanguageModel.load(folder, HARDWARE), 8, 16, 0.05)
    yield "unlearn", lambda items: adapter.gradient(items, [0])
    yield "evaluate", adapter.model.score
    classifier = Classifier(workloads.classifier(scratch), HARDWARE, max(LENGTHS))
    yield "label", lambda items: classifier.logits([item.ids for item in items])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    batches = [[Item(ids) for ids in rng.integers(30_000, size=(max(TOKENS // n, 1), n))] for n in LENGTHS]
    print("tokens a document", *LENGTHS, sep="\t")
    with tempfile.TemporaryDirectory() as scratch:
        for name, work in passes(Path(scratch)):
            for items in batches if GPU else batches[:1]:  # to warm up
                work(items)
            rates = [sum(len(item.ids) for item in items) / timed(partial(work, items))[0] for items in batches]
            print(name, *(f"{rate:.0f}" for rate in rates), sep="\t", flush=True)
