rule rescore:
    """Score a topic's highest-scoring documents again, under every projection."""
    input:
        # The other inputs determine the scores, so sketching a shard again redoes no unlearning.
        ancient(flow.all_scores),
        flow.group("documents"),
        flow.ranked_by.whitening,
        flow.ranked_by.queries,
        layout.model.format(role="documents"),
    output:
        layout.shortlist,
    log:
        flow.log("rescore"),
    conda:
        flow.environment
    threads: flow.threads("rescore")
    resources:
        **flow.resources("rescore"),
    params:
        flow.settings("rescore"),
    shell:
        flow.command("rescore")


rule choose_forget:
    """Choose a pair's forget set and its control."""
    input:
        flow.ranking,
        ancient(flow.all_scores),
        flow.group("documents"),
    output:
        layout.forget,
    log:
        flow.log("choose_forget"),
    conda:
        flow.environment
    threads: flow.threads("choose_forget")
    resources:
        **flow.resources("choose_forget"),
    params:
        flow.settings("choose_forget"),
    shell:
        flow.command("choose_forget")


rule choose_retain:
    """Draw retain documents from every topic."""
    input:
        flow.group("documents"),
    output:
        layout.retain,
    log:
        flow.log("choose_retain"),
    conda:
        flow.environment
    threads: flow.threads("choose_retain")
    resources:
        **flow.resources("choose_retain"),
    params:
        flow.settings("choose_retain"),
    shell:
        flow.command("choose_retain")


rule unlearn:
    """Train one arm's adapter with NGDiff."""
    input:
        layout.forget,
        layout.retain,
        flow.targeted_arm,
        layout.model.format(role="documents"),
    output:
        directory(layout.arm),
    log:
        flow.log("unlearn"),
    conda:
        flow.environment
    threads: flow.threads("unlearn")
    resources:
        **flow.resources("unlearn"),
    params:
        flow.settings("unlearn"),
    shell:
        flow.command("unlearn")
