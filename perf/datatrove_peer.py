"""Reading and deduplicating beside datatrove, on one core, from gzipped real pages of which a quarter are repeats.

    python perf/datatrove_peer.py [DOCUMENTS]

Both end with the list of copies to drop. Each then reads the corpus once more, to label or to filter it.
"""

import gzip
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

from datatrove.data import Document
from datatrove.pipeline.dedup.exact_dedup import ExactDedupConfig, ExactDedupSignature, ExactFindDedups
from datatrove.pipeline.readers import JsonlReader

import workloads
from capmap.corpus.exchange import read_counts
from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.study import Study


def generate(file: Path, documents: int) -> None:
    pages = workloads.pages(2000)
    with gzip.open(file, "wt", compresslevel=1) as out:
        for row in range(documents):
            number = row % (documents * 3 // 4)
            record = {"id": str(row), "text": f"{number} {pages[number % len(pages)]}", "url": f"example.org/{number}"}
            out.write(json.dumps(record) + "\n")


def ours(scratch: Path) -> int:
    settings = {"name": "x", "model": {"documents": "x"}, "benchmarks": {"socialiqa": {}}}
    study, layout = Study.model_validate(settings | {"corpus": {"files": f"{scratch}/corpus"}}), Layout(scratch / "out")
    run_stages(study, layout, ["fetch_corpus", "hash_texts", "deduplicate"])
    return read_counts(layout.kept.format(part=0))["repeated"]


def datatrove(scratch: Path) -> int:
    def text(document: Document) -> bytes:
        return document.text.encode()

    config = ExactDedupConfig(text)
    ExactDedupSignature(f"{scratch}/signatures", config).run(JsonlReader(f"{scratch}/corpus").run())
    ExactFindDedups(f"{scratch}/signatures", f"{scratch}/repeats", config).run()
    return sum(path.stat().st_size for path in (scratch / "repeats").rglob("*.c4_dup")) // 4  # a uint32 for each


def timed(work: Callable[[Path], int], scratch: Path, documents: int) -> str:
    """CPU time counts the programs that decompress for either side."""
    before, start = sum(os.times()[:4]), time.perf_counter()
    if (repeats := work(scratch)) != documents - documents * 3 // 4:
        raise SystemExit(f"{work.__name__} found {repeats} repeats")
    return f"{work.__name__}: {time.perf_counter() - start:.1f} s, {sum(os.times()[:4]) - before:.1f} CPU s"


if __name__ == "__main__":
    size = int(float(sys.argv[1])) if sys.argv[1:] else 200_000
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "corpus").mkdir()
        generate(Path(folder, "corpus", "pages.jsonl.gz"), size)
        print(*[timed(side, Path(folder), size) for _ in range(2) for side in (ours, datatrove)], sep="\n")
