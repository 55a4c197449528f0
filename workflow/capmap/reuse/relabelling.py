"""New labels for a study's sampled documents, as a table of `id`, `topic_id` and `format_id`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from capmap.analysis.bin_table import MAX_BINS
from capmap.analysis.maps import name_bins
from capmap.analysis.replicates import BIN
from capmap.corpus.documents import Document, Fields, document_id, first_value, read_documents
from capmap.corpus.exchange import flag_rows
from capmap.errors import InputError, suggest
from capmap.layout import Layout
from capmap.records import ABSENT, Record, field_names, lookup, read_records
from capmap.reuse.studies import as_the_study_saw, sample_files
from capmap.study import Study
from capmap.taxonomy import MAX_LABELS, Axis, Label, Taxonomy, load_taxonomy, plain, spell

# These name the study's own axes, so that one of them can be crossed with a new one.
OWN = {"study.topic": "topic", "study.format": "format"}
_SCHEMA = {"id": pl.String, **dict.fromkeys(BIN, pl.Int64)}

Values = dict[str, tuple[Any, ...]]  # by document id, one for each field


def by_fields(
    study: Study, layout: Layout, sample: pl.DataFrame, fields: list[str], table: Path | None, given: Taxonomy | None
) -> tuple[pl.DataFrame, Taxonomy]:
    """Without a taxonomy, each field's labels are its values."""
    if given and len(given.axes) < len(fields):
        raise InputError("--format is given, but the taxonomy has no formats. List them, or drop it.")
    new = [field for field in fields if field not in OWN]
    values = _from_table(table, new, sample) if table else _from_corpus(study, layout, sample, new) if new else {}
    own = name_bins(sample, load_taxonomy(layout.taxonomy))
    axes, ids = {}, {"id": sample["id"].to_list(), "format_id": [0] * len(sample)}
    for axis, field in zip(("topic", "format"), fields, strict=False):
        if field in OWN:
            column = own[OWN[field]].to_list()
        else:
            column = [values[id][new.index(field)] if id in values else None for id in ids["id"]]
        if any(isinstance(value, list | dict) for value in column):
            raise InputError(f"'{field}' holds lists or objects. Name a field with one label, using dots to reach it.")
        found = set(column) - {None}
        axes[f"{axis}s"] = labels = given.axes[axis] if given else _axis_of(found, field)
        known = {value: labels.require(value, f"{table or 'The corpus'}, field '{field}'") for value in found}
        ids[f"{axis}_id"] = [known.get(value) for value in column]
    labelled, taxonomy = pl.DataFrame(ids, _SCHEMA).drop_nulls(), given or Taxonomy(**axes)
    if labelled.is_empty():
        raise InputError(f"No sampled document has a value for {' and '.join(fields)}. Choose other fields.")
    if taxonomy.bins > MAX_BINS:
        raise InputError(f"These labels span {taxonomy.bins:,} bins, over the limit of {MAX_BINS:,}. Merge some.")
    return labelled, taxonomy


def _axis_of(values: set[Any], field: str) -> Axis:
    names = {plain(name): name for name in sorted(map(spell, values), reverse=True)}
    if not 1 <= len(names) <= MAX_LABELS:
        raise InputError(f"'{field}' has {len(names):,} different values, and an axis takes 1 to {MAX_LABELS:,}.")
    return Axis([Label(name=name) for name in sorted(names.values())])


def _from_corpus(study: Study, layout: Layout, sample: pl.DataFrame, fields: Sequence[str]) -> Values:
    """Only the sampled rows are parsed."""
    names = sample["file"].unique().sort().to_list()
    files = [as_the_study_saw(name, layout.root) for name in names]
    if gone := [file for file in files if not file.is_file()]:
        raise InputError(f"The corpus file {gone[0]} is gone. Restore it, or give the labels as a --table.")
    places = sample.select("id", "row", file=pl.col("file").replace_strict(names, range(len(names))))
    wanted = Fields(study.corpus.text, [[field] for field in fields])
    values = {document_id(*d.hash): d.values for d in read_documents(files, wanted, Counter(), flag_rows([places]))}
    for id, row, file in places.iter_rows():
        if id not in values:
            raise InputError(f"{files[file]}, record {row}, has changed since the study. Give the labels as a --table.")
    for number, field in enumerate(fields):
        if all(found[number] is None for found in values.values()):
            _, record = next(read_records(files[0], [study.corpus.text], every_field=True))
            raise InputError(
                f"No sampled document has a field '{field}'. {suggest(field, [*field_names(record), *OWN])}"
            )
    return values


def _from_table(path: Path, fields: Sequence[str], sample: pl.DataFrame) -> Values:
    values: Values = {}
    record: Record = {}
    sampled, seen = set(sample["id"]), set()
    for place, record in read_records(path, ["id", *fields], every_field=True):
        seen |= {field for field in ("id", *fields) if lookup(record, field) is not ABSENT}
        if (id := str(lookup(record, "id")).strip().lower()) in sampled:
            found = tuple(first_value(record, [field]) for field in fields)
            if values.setdefault(id, found) != found:
                raise InputError(f"{path}, record {place}: the document {id} already has other labels. Keep one row.")
    if absent := [field for field in ("id", *fields) if field not in seen]:
        raise InputError(f"{path} has no field '{absent[0]}'. {suggest(absent[0], field_names(record))}")
    if not values:
        raise InputError(f"No `id` in {path} is a sampled document's. Use the ids of the study's sample/shards/.")
    return values


def by_descriptions(study: Study, layout: Layout, taxonomy: Taxonomy, embedding: str) -> pl.DataFrame:
    from capmap.corpus.labelling import BATCH_DOCUMENTS
    from capmap.corpus.model_labelling import by_embedding
    from capmap.engine.hardware import choose_hardware
    from capmap.engine.text_models import Embedder
    from capmap.hub import fetch_model

    folder = Path(fetch_model(str(as_the_study_saw(embedding, layout.root)))["path"])
    label = by_embedding(taxonomy, Embedder(folder, choose_hardware(), study.labels.max_tokens))
    tables = []
    for path in sample_files(study, layout):
        for batch in pl.read_parquet(path, columns=["id", "text"]).iter_slices(BATCH_DOCUMENTS):
            topics, *formats = label([Document(0, 0, (0, 0), len(text), text, ()) for text in batch["text"]])()
            columns = [batch["id"], topics, formats[0] if formats else [0] * len(batch)]
            tables.append(pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA))
    return pl.concat(tables)
