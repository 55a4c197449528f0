"""Maps new questions from an atlas alone. docs/atlas.md shows how.

>>> result = Atlas("results/web").query("questions.jsonl")
>>> result.of("reliance").leading(5)
"""

import re
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from capmap import hub
from capmap.analysis.evidence import from_replicates
from capmap.analysis.maps import name_bins
from capmap.analysis.replicates import BIN
from capmap.attribution.atlas import atlas_file, atlas_scores, score_bins, whitening_file
from capmap.attribution.store import TensorFile
from capmap.attribution.whitening import Whitening
from capmap.benchmarks.definitions import built_in
from capmap.benchmarks.loading import load_questions
from capmap.benchmarks.scoring import query_items, unanswered
from capmap.errors import InputError, suggest
from capmap.files import PathLike, read_json
from capmap.report.about import model_name
from capmap.report.gather import read_result
from capmap.reuse.result import Result
from capmap.reuse.studies import as_the_study_saw
from capmap.scores import RELIANCE, Score
from capmap.sketch_shapes import shapes_of
from capmap.sources import is_on_hub, matching
from capmap.study import Benchmark
from capmap.taxonomy import load_taxonomy
from capmap.yaml_file import validate

if TYPE_CHECKING:
    from capmap.engine.sketching import Sketcher

# A release also holds adapters, which a query does not need.
_FILES = ["atlas/*", "skew.csv", "atlas.json", "taxonomy.json", "*whitening.safetensors", "*projection-*.safetensors"]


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
        parts = atlas_scores(self.description)
        self._whitenings = {
            score: Whitening(whitening_file(self.folder, score)) for score in parts if parts[score]["filled"]
        }
        # By score and projection.
        self._files = {score: self._open(score, parts[score]["filled"]) for score in self._whitenings}
        if not self._files:
            least = self.description.get("min_documents")
            reason = f"Its release left out every mean of fewer than {least} documents. " if least else ""
            raise InputError(f"{self.folder} holds no bin. {reason}Use the atlas in the study's own results.")

    def _open(self, score: Score, projections: list[int]) -> dict[int, TensorFile]:
        files, whitening = {}, self._whitenings[score]
        for k in projections:
            if not (path := atlas_file(self.folder, score, k)).exists():
                raise InputError(f"{self.folder} lacks {path.name}. Copy the atlas again, whole.")
            files[k] = TensorFile(path)
            files[k].require(whitening.origin, whitening.path)
        return files

    @property
    def scores(self) -> list[str]:
        """The scores that a query maps."""
        return [score.name for score in self._files]

    @cached_property
    def bins(self) -> pl.DataFrame:
        """The bins that a query maps, with their `documents` and the number of `projections` that these lie under."""
        cells = pl.concat(
            pl.DataFrame(file["bins"], BIN, orient="row").with_columns(documents=file["documents"], projection=k)
            for files in self._files.values()
            for k, file in files.items()
        ).unique()
        return name_bins(cells.group_by(BIN).agg(pl.sum("documents"), projections=pl.len()).sort(BIN), self.taxonomy)

    def query(self, questions: PathLike | pl.DataFrame, name: str | None = None, **fields: Any) -> Result:
        """`questions` is a file, a glob, a frame or a built-in benchmark. `fields` are a study's benchmark settings."""
        table = _read_questions(questions, name, fields)
        name, settings, sketcher = name or default_name(questions), self.description["query"], self._sketcher
        items = query_items(
            table, sketcher.model.encoder, settings["template"], settings["loss"], settings["max_tokens"]
        )
        answers = unanswered(table).with_columns(cut=pl.Series([item.cut for item in items]))

        from capmap.attribution.aiming import aim_items

        projections = max(k for files in self._files.values() for k in files) + 1
        replicates = {}
        for score, sums in aim_items(sketcher, items, answers, self._whitenings, projections).items():
            tables = (
                score_bins(file, k, score.against(sums.take(k).astype(np.float32), sums.weights), sums.sets)
                for k, file in self._files[score].items()
            )
            replicates[score.name] = (
                pl.concat(tables).sort(*BIN, "projection").select(pl.lit(name).alias("benchmark"), pl.all())
            )
        skew = self.folder.parent / "skew.csv"
        scored = from_replicates(
            name,
            replicates,
            self.taxonomy,
            answers={name: answers},
            skew=read_result(skew) if self.folder.name == "atlas" and skew.exists() else None,
            about={"models": {role: {"name": model_name(one)} for role, one in self.description["models"].items()}},
            notes=self._notes(answers),
        )
        return Result(scored)

    def _notes(self, answers: pl.DataFrame) -> list[str]:
        notes, parts = [f"Mapped from an atlas, with {len(answers):,} questions."], atlas_scores(self.description)
        if cut := answers["cut"].sum():
            notes.append(f"{cut:,} of them lost their beginning to the study's limit on tokens.")
        if RELIANCE not in parts:
            notes.append("This atlas holds no reliance. Running its study again adds that, from the stored sketches.")
        for score, part in parts.items():
            if left_out := part.get("left_out"):
                effect = "that map differs from the study's own" if part["filled"] else "there is no such map"
                notes.append(
                    f"This released atlas holds no mean of fewer than {self.description['min_documents']} documents. "
                    f"For {score.name}, that leaves out {left_out:,} means by bin and projection, so {effect}."
                )
        if all(len(files) == 1 for files in self._files.values()):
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
        about, whitenings = self.description, self._whitenings.values()
        shapes = shapes_of(about["rank"], about.get("late_rank"), about.get("late_blocks", 1))
        sketcher = Sketcher(
            model, about["projections"], {one.sketch: shapes[one.sketch] for one in whitenings}, about["seed"]
        )
        if any(one.origin[name] != made for one in whitenings for name, made in sketcher.fingerprints.items()):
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
