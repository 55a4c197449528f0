rule sketch:
    """Sketch one shard's gradients. It depends on the model, the documents and the projections alone."""
    input:
        layout.documents,
        layout.model.format(role="documents"),
    output:
        layout.sketch,
    log:
        flow.log("sketch"),
    conda:
        flow.environment
    threads: flow.threads("sketch")
    resources:
        **flow.resources("sketch"),
    params:
        flow.settings("sketch"),
    shell:
        flow.command("sketch")


rule sketch_curvature:
    """Sketch the curvature sample under every projection."""
    input:
        layout.curvature_documents,
        layout.model.format(role="documents"),
    output:
        layout.curvature_sketch,
    log:
        flow.log("sketch_curvature"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("sketch_curvature")
    resources:
        **flow.resources("sketch_curvature"),
    params:
        flow.settings("sketch_curvature"),
    shell:
        flow.command("sketch_curvature")


rule sketch_queries:
    """Answer a benchmark's queries, and sketch them under every projection."""
    input:
        layout.questions,
        layout.model.format(role="queries"),
    output:
        layout.query_sketch,
        layout.answers,
    log:
        flow.log("sketch_queries"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("sketch_queries")
    resources:
        **flow.resources("sketch_queries"),
    params:
        flow.settings("sketch_queries"),
    shell:
        flow.command("sketch_queries")
