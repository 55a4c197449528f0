"""The command line. Each command imports what it needs, so that help answers at once."""

import argparse
import importlib
import io
import sys
from pathlib import Path

from capmap import __version__
from capmap.errors import InputError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="capmap", description="Map which regions of a corpus give a model a capability, and test the map."
    )
    parser.add_argument("--version", action="version", version=f"capmap {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, help: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=help, description=help)
        sub.set_defaults(function=function)
        return sub

    def on_study(name: str, function: str, help: str) -> argparse.ArgumentParser:
        sub = command(name, function, help)
        sub.add_argument("study", help="a study file, or `demo`")
        return sub

    sub = command("init", "launch:init", "Write a commented study and site file.")
    sub.add_argument("folder", type=Path)
    sub.add_argument("--preset", choices=["olmo3", "comma", "dclm"], help="start from one of the paper's studies")

    sub = on_study("check", "cluster.check:check", "Find what would fail later, and forecast the cost.")
    sub.add_argument("--slurm", action="store_true", help="check the partitions even without a site file")
    on_study("status", "cluster.status:status", "Show what is done, running, failed and remaining.")

    sub = on_study("preview", "reuse.commands:preview", "Map the shards finished so far, and price a wanted precision.")
    sub.add_argument("--reliability", type=float, default=0.8, help="the wanted reliability (default: 0.8)")
    sub.add_argument("--out", type=Path, help="the folder to write to (default: preview/ among the study's results)")

    sub = on_study("redo", "launch:redo", "Redo one benchmark, seed or shard, and what is made from it.")
    sub.add_argument("piece", metavar="benchmark=NAME|seed=N|shard=N")
    sub.add_argument("arguments", nargs=argparse.REMAINDER, help="Snakemake's options")

    sub = on_study("run", "launch:run", "Run a study in the current folder.")
    sub.add_argument(
        "arguments",
        nargs=argparse.REMAINDER,
        help="a target (all, map, release, benchmark=NAME, seed=N or shard=N), then Snakemake's options",
    )

    sub = command("analyse", "report.commands:analyse", "Make the report from a table of bins alone.")
    sub.add_argument("table", type=Path, help="reliance.csv, or a table with topic, format and a column a benchmark")
    sub.add_argument("--score", help="the score that it holds (default: the one in the file's name, or influence)")
    sub.add_argument("--out", type=Path, required=True, help="the folder to write to")

    sub = command("compare", "report.commands:compare", "Set finished studies side by side.")
    sub.add_argument("studies", type=Path, nargs="+", help="their folders of results")
    sub.add_argument("--score", default="influence", help="the score whose maps are compared (default: influence)")
    sub.add_argument("--out", type=Path, required=True, help="the folder to write to")

    sub = command("query", "reuse.commands:query", "Map new questions from a study's atlas, with no corpus.")
    sub.add_argument("atlas", help="an atlas, a results or release folder, or a Hub data set as OWNER/NAME[@REVISION]")
    sub.add_argument("questions", help="a file, a glob, or the name of a built-in benchmark")
    sub.add_argument("--out", type=Path, help="the folder to write to (default: query-NAME)")
    sub.add_argument("--model", help="a folder or Hub id with the atlas's query model, if it has moved")
    sub.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    sub.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto")
    fields = sub.add_argument_group("reading the questions, as for a study's benchmark")
    fields.add_argument("--name", help="the benchmark's name (default: the file's)")
    fields.add_argument("--builtin", metavar="NAME", help="the built-in definition that the file follows")
    fields.add_argument("--question", nargs="+", metavar="FIELD", help="the question's field, or several to join")
    fields.add_argument("--choices", nargs="+", metavar="FIELD", help="the list of options, or a field for each")
    fields.add_argument("--answer", metavar="FIELD", help="the right answer's field")
    fields.add_argument("--answer-is", choices=["index_from_0", "index_from_1", "letter", "text"])
    fields.add_argument("--limit", type=int, metavar="N", help="use a seeded sample of this many questions")
    fields.add_argument("--examples", nargs="+", metavar="FILE", help="solved examples, which are never queries")
    fields.add_argument("--shots", type=int, metavar="N", help="how many examples to set aside; 0 fetches none")

    sub = command("regroup", "reuse.commands:regroup", "Map a study's scores under other labels, with no GPU.")
    sub.add_argument("results", type=Path, help="the study's folder of results")
    sub.add_argument("--out", type=Path, required=True, help="the folder to write to")
    sub.add_argument("--topic", metavar="FIELD", help="a field of the corpus, or study.topic or study.format")
    sub.add_argument("--format", metavar="FIELD", help="the same, for a second axis")
    sub.add_argument("--table", type=Path, help="read the fields from this table of documents by `id` instead")
    sub.add_argument("--taxonomy", type=Path, help="the new labels; by itself, documents get the nearest description")
    sub.add_argument("--embedding", metavar="MODEL", help="the model that finds the nearest (default: the study's)")

    sub = command("diff", "reuse.commands:diff", "Compare two models' maps of one sample, bin by bin.")
    sub.add_argument("a", type=Path, metavar="RESULTS_A")
    sub.add_argument("b", type=Path, metavar="RESULTS_B")
    sub.add_argument("--out", type=Path, required=True, help="the folder to write to")

    sub = command("job", "jobs.running:main", "Run one job, as a rule does.")
    sub.add_argument("stage")
    sub.add_argument("root", help="the study's folder of results")
    sub.add_argument("assignments", nargs="*", metavar="WILDCARD=VALUE")
    return parser


def main() -> None:
    arguments = vars(_parser().parse_args())
    module, function = arguments.pop("function").split(":")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may hold what the terminal's encoding lacks
        sys.stdout.reconfigure(errors="replace")
    try:
        getattr(importlib.import_module(f"capmap.{module}"), function)(**arguments)
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
