rule baseline:
    """Evaluate the base model."""
    input:
        flow.evaluated_questions,
        layout.model.format(role="documents"),
    output:
        layout.baseline,
    log:
        flow.log("baseline"),
    conda:
        flow.environment
    threads: flow.threads("baseline")
    resources:
        **flow.resources("baseline"),
    params:
        flow.settings("baseline"),
    shell:
        flow.command("baseline")


rule evaluate:
    """Evaluate all adapters of one benchmark and seed on one benchmark, loading the model once."""
    input:
        flow.arms,
        flow.evaluated_questions,
        layout.model.format(role="documents"),
    output:
        layout.evaluation,
    log:
        flow.log("evaluate"),
    conda:
        flow.environment
    threads: flow.threads("evaluate")
    resources:
        **flow.resources("evaluate"),
    params:
        flow.settings("evaluate"),
    shell:
        flow.command("evaluate")


rule test:
    """Pair the arms, and test whether the targeted ones did more damage."""
    input:
        expand(layout.baseline, evaluated=study.benchmarks),
        expand(layout.evaluation, benchmark=study.targets, seed=study.unlearning.seeds, evaluated=study.benchmarks),
        layout.taxonomy,
    output:
        layout.damage,
        layout.pairs,
        layout.tests,
    log:
        flow.log("test"),
    conda:
        flow.environment
    threads: flow.threads("test")
    resources:
        **flow.resources("test"),
    params:
        flow.settings("test"),
    shell:
        flow.command("test")
