rule embed:
    """Embed one shard's documents, for similarity."""
    input:
        layout.documents,
        layout.model.format(role="similarity"),
    output:
        layout.embeddings,
    log:
        flow.log("embed"),
    conda:
        flow.environment
    threads: flow.threads("embed")
    resources:
        **flow.resources("embed"),
    params:
        flow.settings("embed"),
    shell:
        flow.command("embed")


rule embed_queries:
    """Embed a benchmark's questions with their answers."""
    input:
        layout.questions,
        layout.model.format(role="similarity"),
    output:
        layout.query_embeddings,
    log:
        flow.log("embed_queries"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("embed_queries")
    resources:
        **flow.resources("embed_queries"),
    params:
        flow.settings("embed_queries"),
    shell:
        flow.command("embed_queries")


rule centre_embeddings:
    """Find the corpus's mean embedding, from which cosines are taken."""
    input:
        layout.curvature_documents,
        layout.model.format(role="similarity"),
    output:
        layout.centre,
    log:
        flow.log("centre_embeddings"),
    priority: flow.early
    conda:
        flow.environment
    threads: flow.threads("centre_embeddings")
    resources:
        **flow.resources("centre_embeddings"),
    params:
        flow.settings("centre_embeddings"),
    shell:
        flow.command("centre_embeddings")
