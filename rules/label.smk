rule label:
    """Give each kept document of one part its topic and format."""
    input:
        layout.corpus,
        flow.group("kept"),
        expand(layout.model, role=plan.label_models),
    output:
        layout.labels,
    log:
        flow.log("label"),
    conda:
        flow.environment
    threads: flow.threads("label")
    resources:
        **flow.resources("label"),
    params:
        flow.settings("label"),
    shell:
        flow.command("label")


rule measure_skew:
    """Count documents and tokens by bin, and account for every record read."""
    input:
        expand(layout.labels, part=plan.parts),
        layout.documents.format(shard=0),
        layout.taxonomy,
        layout.model.format(role=plan.counting_model),
    output:
        layout.skew,
        layout.counts,
    log:
        flow.log("measure_skew"),
    conda:
        flow.environment
    threads: flow.threads("measure_skew")
    resources:
        **flow.resources("measure_skew"),
    params:
        flow.settings("measure_skew"),
    shell:
        flow.command("measure_skew")
