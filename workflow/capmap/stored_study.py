"""The settings that a study's results were made with."""

from pathlib import Path

from capmap.files import read_json
from capmap.layout import Layout, each
from capmap.plan import Plan
from capmap.scores import INFLUENCE
from capmap.study import Study
from capmap.yaml_file import validate


def read_stored(layout: Layout) -> Study:
    """Read study.json. One that lists no scores has influence alone, and no late sketch."""
    content = read_json(layout.study)
    if "scores" not in content:
        content |= {"scores": [INFLUENCE.name], "attribution": content.get("attribution", {}) | {"late_rank": None}}
    return validate(Study, content, layout.study)


def kept_settings(name: str) -> dict[str, object]:
    """Find the stored settings that stand in for defaults, because the defaults would sketch the sample again."""
    layout = Layout.of(name)
    if not Path(layout.study).is_file() or (stored := read_stored(layout)).attribution.late_rank or not stored.sketched:
        return {}
    kept: dict[str, object] = {"attribution": {"late_rank": None}}
    sketches = [
        layout.curvature_sketch,
        *each(layout.query_sketch, benchmark=stored.benchmarks),
        *each(layout.sketch, shard=Plan(stored).shards),
    ]
    # A finished study may have deleted its sketches, without which it can gain no score.
    if Path(layout.atlas).exists() and not all(Path(path).exists() for path in sketches):
        kept["scores"] = stored.scores
    return kept
