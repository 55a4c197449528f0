# Which regions of a corpus give a model a capability? Without --configfile, this runs the demo.

from snakemake.utils import min_version

from capmap.stages import stage_of
from capmap.workflow import open_workflow

min_version("9.27")

flow = open_workflow(workflow)
study, plan, layout = flow.study, flow.plan, flow.layout


wildcard_constraints:
    **flow.constraints,


rule all:
    """The map, tested by unlearning, with its report."""
    input:
        layout.report,
        flow.map_files,


rule map:
    """The map and its report, without unlearning."""
    input:
        layout.map.report,
        flow.map_files,


rule release:
    """A folder that may be published: no document's text, score or rank."""
    input:
        layout.release,


include: "rules/fetch.smk"
include: "rules/deduplicate.smk"
include: "rules/label.smk"
include: "rules/sample.smk"
include: "rules/sketch.smk"
include: "rules/embed.smk"
include: "rules/score.smk"
include: "rules/each_score.smk"
include: "rules/unlearn.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


onstart:
    flow.start(on_cluster=workflow.non_local_exec)
