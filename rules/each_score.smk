# Each score has these two rules: aim and score for influence, aim_reliance and score_reliance for reliance, and so on.
# They are made in a function, since Snakemake evaluates a command again when it runs, after a loop has moved on.
def add_rules_of(score, files):
    aiming, scoring = stage_of("aim", score), stage_of("score", score)

    rule:
        """Sum a benchmark's queries into the vectors that documents are scored against."""
        name:
            aiming
        input:
            files.of_queries,
            layout.answers if score.gradients else layout.questions,
            files.whitening,
        output:
            files.queries,
        log:
            flow.log(aiming),
        priority: flow.early
        conda:
            flow.environment
        threads: flow.threads(aiming)
        resources:
            **flow.resources(aiming),
        params:
            flow.settings(aiming),
        shell:
            flow.command(aiming)

    rule:
        """Score one shard's documents against one benchmark."""
        name:
            scoring
        input:
            layout.documents,
            files.of_shard,
            files.whitening,
            files.queries,
        output:
            files.scores,
        log:
            flow.log(scoring),
        conda:
            flow.environment
        threads: flow.threads(scoring)
        resources:
            **flow.resources(scoring),
        params:
            flow.settings(scoring),
        shell:
            flow.command(scoring)


for score, files in flow.score_files.items():
    add_rules_of(score, files)
