"""The corpus as documents, divided among jobs by file. A job's share is a part."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from capmap.errors import InputError, suggest
from capmap.plan import Plan
from capmap.progress import progress
from capmap.records import ABSENT, Record, field_names, is_null, lookup, read_records
from capmap.study import Study

# What is kept of a document's text: over 12 characters for each token that a study may ask for.
MAX_CHARACTERS = 200_000
URL_FIELDS = [f"{place}{name}" for place in ("", "metadata.") for name in ("url", "warc_url", "source_url")]
# A field may be null or left out now and then. One that so many records in a row lack from the start is a wrong name.
PATIENCE = 1000


@dataclass(frozen=True)
class Fields:
    """The text's field, and for each thing that labelling reads, the fields that may hold it."""

    text: str
    labelling: Sequence[Sequence[str]] = ()
    required: bool = True

    @property
    def names(self) -> list[str]:
        return [self.text, *(name for options in self.labelling for name in options)]


def fields_of(study: Study) -> Fields:
    plan, corpus = Plan(study), study.corpus
    if study.labels.method == "columns":
        return Fields(corpus.text, [[column] for column in plan.label_sources.values()])
    urls = [[corpus.url] if corpus.url else URL_FIELDS] if plan.uses_url else []
    return Fields(corpus.text, urls, required=bool(corpus.url))


@dataclass(slots=True)
class Document:
    file: int
    row: int
    hash: tuple[int, int]
    characters: int
    text: str
    values: tuple[Any, ...]  # one for each entry of Fields.labelling, or None


def divide(files: Sequence[Path], parts: int) -> list[list[dict[str, Any]]]:
    """Parts of about equal size. The modification time makes an edit show in the list."""
    shares: list[list[dict[str, Any]]] = [[] for _ in range(parts)]
    loads = [(0, part) for part in range(parts)]
    for file, status in sorted(((file, file.stat()) for file in files), key=lambda entry: -entry[1].st_size):
        load, part = heapq.heappop(loads)
        shares[part].append({"path": str(file), "bytes": status.st_size, "modified": status.st_mtime_ns})
        heapq.heappush(loads, (load + status.st_size, part))
    return shares


def document_id(high: int, low: int) -> str:
    return f"{high:016x}{low:016x}"


def read_documents(
    files: Sequence[Path], fields: Fields, counts: Counter[str], wanted: dict[int, bytearray] | None = None
) -> Iterator[Document]:
    """`counts` receives the records read and each reason for skipping one. `wanted` flags rows, by file."""
    with progress("Reading", None, "documents") as bar:
        for number, path in enumerate(files):
            if wanted is not None and number not in wanted:
                continue
            before = counts["read"]
            records = read_records(path, fields.names, None if wanted is None else wanted[number])
            for row, record in records if wanted is not None else _with_known_fields(records, path, fields):
                counts["read"] += 1
                bar.update()
                text = lookup(record, fields.text)
                if reason := _why_skipped(text, path, row):
                    counts[reason] += 1
                    continue
                encoded = text.encode(errors="replace")  # JSON can spell half a surrogate pair, and UTF-8 cannot
                kept = text if text.isascii() else encoded[: 4 * MAX_CHARACTERS].decode(errors="ignore")
                values = tuple(first_value(record, options) for options in fields.labelling)
                halves = divmod(xxhash.xxh3_128_intdigest(encoded), 1 << 64)
                yield Document(number, row, halves, len(text), kept[:MAX_CHARACTERS], values)
            if counts["read"] == before:
                counts["empty_files"] += 1


def _why_skipped(text: Any, path: Path, row: int) -> str | None:
    if text is None or text is ABSENT:
        return "no_text"
    if not isinstance(text, str):
        raise InputError(f"{path}, record {row}: the text is of type {type(text).__name__}. Check corpus.text.")
    if not text or text.isspace():
        return "empty"
    return "removed" if len(text) < 20 and text.strip() == "[REMOVED]" else None


def first_value(record: Record, options: Sequence[str]) -> Any:
    for name in options:
        value = lookup(record, name)
        if not is_null(value) and (not isinstance(value, str) or value.strip()):
            return value
    return None


def _with_known_fields(
    records: Iterator[tuple[int, Record]], path: Path, fields: Fields
) -> Iterator[tuple[int, Record]]:
    unseen = fields.names if fields.required else [fields.text]
    offered: dict[str, None] = {}
    for count, (row, record) in enumerate(records):
        unseen = unseen and [name for name in unseen if lookup(record, name) is ABSENT]
        if unseen:
            offered |= dict.fromkeys(field_names(record))
        if unseen and count >= PATIENCE:
            break
        yield row, record
    if unseen and offered:
        setting = "corpus.text" if unseen[0] == fields.text else "labels.topic, labels.format or corpus.url"
        raise InputError(f"{path} has no field '{unseen[0]}'. {suggest(unseen[0], offered)} See {setting}.")
