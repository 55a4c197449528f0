rule whiten:
    """Mix the curvature of the corpus and of the design's queries, and invert it."""
    input:
        layout.curvature_sketch,
        expand(layout.query_sketch, benchmark=study.designed),
    output:
        layout.whitening,
    log:
        flow.log("whiten"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("whiten")
    resources:
        **flow.resources("whiten"),
    params:
        flow.settings("whiten"),
    shell:
        flow.command("whiten")


rule whiten_late:
    """Fit the corpus's curvature in the late layers as a Kronecker product, and invert it."""
    input:
        layout.curvature_sketch,
    output:
        layout.late_whitening,
    log:
        flow.log("whiten_late"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("whiten_late")
    resources:
        **flow.resources("whiten_late"),
    params:
        flow.settings("whiten_late"),
    shell:
        flow.command("whiten_late")


rule aggregate:
    """The maps: each bin's mean score, with its error."""
    input:
        flow.scores,
        layout.taxonomy,
    output:
        flow.maps,
    log:
        flow.log("aggregate"),
    conda:
        flow.environment
    threads: flow.threads("aggregate")
    resources:
        **flow.resources("aggregate"),
    params:
        flow.settings("aggregate"),
    shell:
        flow.command("aggregate")


rule build_atlas:
    """Aggregates of each bin's unit vectors, which map any later benchmark."""
    input:
        expand(layout.documents, shard=plan.shards),
        expand(layout.sketch, shard=plan.shards),
        sorted({layout.of_score(score).whitening for score in study.in_atlas}),
        layout.taxonomy,
        expand(layout.model, role=["documents", "queries"]),
    output:
        directory(layout.atlas),
    log:
        flow.log("build_atlas"),
    conda:
        flow.environment
    threads: flow.threads("build_atlas")
    resources:
        **flow.resources("build_atlas"),
    params:
        flow.settings("build_atlas"),
    shell:
        flow.command("build_atlas")
