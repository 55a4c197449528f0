rule count_words:
    """Count one shard's words for the lexical profile."""
    input:
        layout.documents,
    output:
        layout.lexical_counts,
    log:
        flow.log("count_words"),
    conda:
        flow.environment
    threads: flow.threads("count_words")
    resources:
        **flow.resources("count_words"),
    params:
        flow.settings("count_words"),
    shell:
        flow.command("count_words")


rule screen:
    """Look for near-duplicates and for the benchmarks' questions in one shard."""
    input:
        layout.documents,
        expand(layout.questions, benchmark=study.benchmarks),
    output:
        layout.screened,
    log:
        flow.log("screen"),
    conda:
        flow.environment
    threads: flow.threads("screen")
    resources:
        **flow.resources("screen"),
    params:
        flow.settings("screen"),
    shell:
        flow.command("screen")


rule report_map:
    """Analyse the map alone."""
    input:
        flow.evidence,
    output:
        layout.map.report,
        layout.map.findings,
        directory(layout.map.figures),
        directory(layout.map.tables),
    log:
        flow.log("report_map"),
    conda:
        flow.environment
    threads: flow.threads("report_map")
    resources:
        **flow.resources("report_map"),
    params:
        flow.settings("report_map"),
    shell:
        flow.command("report_map")


rule report:
    """Analyse the map and its test."""
    input:
        flow.evidence,
        flow.test_files,
    output:
        layout.report,
        layout.findings,
        directory(layout.figures),
        directory(layout.tables),
    log:
        flow.log("report"),
    conda:
        flow.environment
    threads: flow.threads("report")
    resources:
        **flow.resources("report"),
    params:
        flow.settings("report"),
    shell:
        flow.command("report")


rule export:
    """Gather what may be published."""
    input:
        layout.report,
        flow.atlas,
        flow.evidence,
        flow.test_files,
    output:
        directory(layout.release),
    log:
        flow.log("export"),
    conda:
        flow.environment
    threads: flow.threads("export")
    resources:
        **flow.resources("export"),
    params:
        flow.settings("export"),
    shell:
        flow.command("export")
