rule rank:
    """Find the documents that hold one tier of each bin's ranks."""
    input:
        expand(layout.labels, part=plan.parts),
    output:
        layout.ranks,
    log:
        flow.log("rank"),
    conda:
        flow.environment
    threads: flow.threads("rank")
    resources:
        **flow.resources("rank"),
    params:
        flow.settings("rank"),
    shell:
        flow.command("rank")


rule gather:
    """Copy their text out of one part."""
    input:
        layout.corpus,
        layout.ranks,
    output:
        layout.texts,
    log:
        flow.log("gather"),
    conda:
        flow.environment
    threads: flow.threads("gather")
    resources:
        **flow.resources("gather"),
    params:
        flow.settings("gather"),
    shell:
        flow.command("gather")


rule sample:
    """A shard holds one block of every bin's ranks, so each is a small copy of the study."""
    input:
        flow.shard_texts,
    output:
        layout.documents,
    log:
        flow.log("sample"),
    conda:
        flow.environment
    threads: flow.threads("sample")
    resources:
        **flow.resources("sample"),
    params:
        flow.settings("sample"),
    shell:
        flow.command("sample")


rule sample_curvature:
    """Draw the stratified sample that curvature is fitted on."""
    input:
        layout.ranks.format(tier=0),
        flow.group("texts-0"),
    output:
        layout.curvature_documents,
    log:
        flow.log("sample_curvature"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("sample_curvature")
    resources:
        **flow.resources("sample_curvature"),
    params:
        flow.settings("sample_curvature"),
    shell:
        flow.command("sample_curvature")


rule write_manifest:
    """List the sampled documents, without their text."""
    input:
        expand(layout.documents, shard=plan.shards),
    output:
        layout.manifest,
    log:
        flow.log("write_manifest"),
    conda:
        flow.environment
    threads: flow.threads("write_manifest")
    resources:
        **flow.resources("write_manifest"),
    params:
        flow.settings("write_manifest"),
    shell:
        flow.command("write_manifest")
