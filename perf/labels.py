"""How often the embedding labeller agrees with WebOrganizer's classifiers, on the real pages.

python perf/labels.py PAGES
"""

import sys
from pathlib import Path

import polars as pl
from scipy.stats import binomtest

from capmap.corpus.documents import Document
from capmap.corpus.model_labelling import by_embedding
from capmap.engine.hardware import choose_hardware
from capmap.engine.text_models import Embedder
from capmap.hub import fetch_model
from capmap.study import Labels
from capmap.taxonomy import load_taxonomy
from workloads import DATA

if __name__ == "__main__":
    pages = pl.read_ndjson(DATA / "web" / "pages-*.jsonl.gz").sample(int(sys.argv[1]), seed=0)
    embedder = Embedder(Path(fetch_model(Labels().embedding)["path"]), choose_hardware(), Labels().max_tokens)
    documents = [Document(0, 0, (0, 0), len(text), text, ()) for text in pages["text"]]
    for axis, ids in zip(["topic", "format"], by_embedding(load_taxonomy(), embedder)(documents)(), strict=True):
        agreed = int((pages[f"{axis}_id"] == pl.Series(ids)).sum())
        low, high = binomtest(agreed, len(pages)).proportion_ci()
        print(f"{axis}: {agreed / len(pages):.1%} [{low:.1%}, {high:.1%}]")
