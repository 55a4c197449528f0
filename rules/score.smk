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


rule aim:
    """A benchmark's direction is the mean unit vector of its queries."""
    input:
        layout.query_sketch,
        layout.answers,
        layout.whitening,
    output:
        layout.directions,
    log:
        flow.log("aim"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("aim")
    resources:
        **flow.resources("aim"),
    params:
        flow.settings("aim"),
    shell:
        flow.command("aim")


rule score:
    """Score one shard's documents against one benchmark."""
    input:
        layout.documents,
        layout.sketch,
        layout.whitening,
        layout.directions,
    output:
        layout.scores,
    log:
        flow.log("score"),
    conda:
        flow.environment
    threads: flow.threads("score")
    resources:
        **flow.resources("score"),
    params:
        flow.settings("score"),
    shell:
        flow.command("score")


rule aggregate:
    """The map: each bin's mean score, with its error."""
    input:
        expand(layout.scores, benchmark=study.benchmarks, shard=plan.shards),
        layout.taxonomy,
    output:
        layout.influence,
        layout.replicates,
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
    """Each bin's mean unit vectors, which map any later benchmark."""
    input:
        expand(layout.documents, shard=plan.shards),
        expand(layout.sketch, shard=plan.shards),
        layout.whitening,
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
