"""Maps new questions from an atlas alone. docs/atlas.md shows how.

>>> result = Atlas("results/web").query("questions.jsonl")
>>> result.leading(5)
"""

import re
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from capmap import hub
from capmap.analysis.evidence import from_replicates
from capmap.analysis.maps import name_bins
from capmap.analysis.replicates import BIN
from capmap.attribution.atlas import score_bins
from capmap.attribution.store import TensorFile
from capmap.benchmarks.definitions import built_in
from capmap.benchmarks.loading import load_questions
from capmap.benchmarks.scoring import query_items
from capmap.errors import InputError, suggest
from capmap.files import PathLike, read_json
from capmap.report.about import model_name
from capmap.report.gather import read_result
from capmap.reuse.result import Result
from capmap.reuse.studies import as_the_study_saw
from capmap.sources import is_on_hub, matching
from capmap.study import Benchmark
from capmap.taxonomy import load_taxonomy
from capmap.yaml_file import validate

if TYPE_CHECKING:
    from capmap.engine.sketching import Sketcher

# A release also holds adapters, which a query does not need.
_FILES = ["atlas/*", "skew.csv", "atlas.json", "taxonomy.json", "whitening.safetensors", "projection-*.safetensors"]


class Atlas:
    """`source` is an atlas, a study's results or release, or a Hub data set. The model is loaded at the first query."""

    def __init__(
        self, source: PathLike, model: PathLike | None = None, device: str = "auto", precision: str = "auto"
    ) -> None:
        self.folder = _locate(str(source))
        try:
            self.description = read_json(self.folder / "atlas.json")
        except ValueError as error:
            raise InputError(f"{self.folder / 'atlas.json'} is damaged: {error}. Get the atlas again.") from error
        self.taxonomy = load_taxonomy(self.folder / "taxonomy.json")
        self._model, self._hardware = model, (device, precision)
        self._whitening = TensorFile(self.folder / "whitening.safetensors")
        paths = (self.folder / f"projection-{k}.safetensors" for k in range(self.description["projections"]))
        self._means = {k: TensorFile(path) for k, path in enumerate(paths) if path.exists()}
        if lost := sorted(set(self.description.get("filled", ())) - set(self._means)):
            raise InputError(f"{self.folder} lacks projection-{lost[0]}.safetensors. Copy the atlas again, whole.")
        for file in self._means.values():
            file.require(self._whitening.origin, self._whitening.path)
        if not self._means:
            least = self.description.get("min_documents")
            reason = f"Its release left out every mean of fewer than {least} documents. " if least else ""
            raise InputError(f"{self.folder} holds no bin. {reason}Use the atlas in the study's own results.")

    @cached_property
    def bins(self) -> pl.DataFrame:
        """The bins that a query maps, with their `documents` and the number of `projections` that these lie under."""
        cells = pl.concat(
            pl.DataFrame(file["bins"], BIN, orient="row").with_columns(documents=file["documents"])
            for file in self._means.values()
        )
        return name_bins(cells.group_by(BIN).agg(pl.sum("documents"), projections=pl.len()).sort(BIN), self.taxonomy)

    def query(self, questions: PathLike | pl.DataFrame, name: str | None = None, **fields: Any) -> Result:
        """`questions` is a file, a glob, a frame or a built-in benchmark. `fields` are a study's benchmark settings."""
        table = _read_questions(questions, name, fields)
        name, settings, sketcher = name or default_name(questions), self.description["query"], self._sketcher
        items = query_items(
            table, sketcher.model.encoder, settings["template"], settings["loss"], settings["max_tokens"]
        )
        answers = table.select("question", "ranking").with_columns(
            correct=pl.lit(None, pl.Boolean), cut=pl.Series([item.cut for item in items])
        )

        from capmap.attribution.aiming import aim_items

        directions = aim_items(sketcher, items, answers, self._whitening, max(self._means) + 1)
        replicates = score_bins(self._means, directions).select(pl.lit(name).alias("benchmark"), pl.all())
        skew = self.folder.parent / "skew.csv"
        evidence = replace(
            from_replicates(name, replicates, self.taxonomy),
            answers={name: answers},
            skew=read_result(skew) if self.folder.name == "atlas" and skew.exists() else None,
            about={"models": {role: {"name": model_name(one)} for role, one in self.description["models"].items()}},
            notes=self._notes(answers),
        )
        return Result(evidence)

    def _notes(self, answers: pl.DataFrame) -> list[str]:
        notes = [f"Mapped from an atlas, with {len(answers):,} questions."]
        if cut := answers["cut"].sum():
            notes.append(f"{cut:,} of them lost their beginning to the study's limit on tokens.")
        if left_out := self.description.get("left_out"):
            notes.append(
                f"This released atlas leaves out {left_out:,} means by bin and projection, each of fewer than "
                f"{self.description['min_documents']} documents, so the map differs from the study's own."
            )
        if len(self._means) == 1:
            notes.append("The atlas has one projection, so it gives no errors. A study that adds this benchmark would.")
        return notes

    def _query_model(self) -> Path:
        wanted = self.description["models"]["queries"]
        if self._model:
            source = str(self._model)
        elif not wanted["local"]:
            source = f"{wanted['name']}@{wanted['revision']}"
        elif not Path(source := str(as_the_study_saw(wanted["name"], self.folder.parent))).is_dir():
            raise InputError(f"The atlas was made with the local model '{wanted['name']}'. Give its folder as --model.")
        model = hub.fetch_model(source)
        if model["fingerprint"] != wanted["fingerprint"]:
            raise InputError(
                f"{source} does not fit the atlas: its weights, config or tokenizer are not those of "
                f"'{wanted['name']}', the atlas's query model. Give a copy of that as --model."
            )
        return Path(model["path"])

    @cached_property
    def _sketcher(self) -> "Sketcher":
        folder = self._query_model()  # before torch, so that a refusal comes at once

        from capmap.engine.hardware import choose_hardware
        from capmap.engine.language_model import LanguageModel
        from capmap.engine.sketching import Sketcher

        model = LanguageModel.load(folder, choose_hardware(*self._hardware))
        sketcher = Sketcher(model, *(self.description[key] for key in ("projections", "rank", "seed")))
        if sketcher.fingerprint != self._whitening.origin["projections"]:
            raise InputError(
                f"The projections made here are not those of {self.folder}. "
                "Use the releases of capmap and bergson that made the atlas."
            )
        return sketcher


def default_name(questions: PathLike | pl.DataFrame) -> str:
    stem = "" if isinstance(questions, pl.DataFrame) else Path(questions).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "_", stem).strip("_-") or "questions"


def _locate(source: str) -> Path:
    folder = Path(source).expanduser()
    if is_on_hub(source):
        folder = hub.fetch_folder(source, _FILES)
    # A mistyped results/NAME has the shape of a Hub id too.
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+(@\S+)?", source) and not folder.parent.exists():
        folder = hub.fetch_folder(f"hf://datasets/{source}", _FILES)
    for candidate in folder, folder / "atlas":
        if (candidate / "atlas.json").is_file():
            return candidate
    raise InputError(
        f"{source} holds no atlas. Give the results of a study that has run as far as `map`, its release, "
        "or hf://datasets/OWNER/NAME."
    )


def _read_questions(questions: PathLike | pl.DataFrame, name: str | None, fields: dict[str, Any]) -> pl.DataFrame:
    if isinstance(questions, pl.DataFrame):
        with tempfile.TemporaryDirectory() as folder:
            questions.write_parquet(path := Path(folder, "questions.parquet"))
            return _read_questions(path, name, fields)
    source = str(questions)
    if source in built_in():
        fields = fields | {"builtin": source}
    elif is_on_hub(source) or matching(source):
        fields = fields | {"files": source}
    else:
        raise InputError(f"'{source}' is neither a file nor a built-in benchmark. {suggest(source, built_in())}")
    # Not by the file's name: someone's own bbq.csv need not follow the built-in definition.
    try:
        return load_questions(name or "questions", validate(Benchmark, fields, "the query"))[0]
    except InputError as error:
        hint = "In `capmap query`, the benchmark's settings are options: --question, --choices, --answer, --answer-is."
        raise InputError(f"{error}\n{hint}") from None
