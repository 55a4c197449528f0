# A study of real input that a laptop can finish: 9,458 labelled web pages and the four real benchmarks.
# docs/example.md says where the data comes from and what came out.
name: web

model:
  # Nobody has shown that it was trained on these pages, so the study does not set `trained_on_corpus`.
  documents: HuggingFaceTB/SmolLM2-135M

corpus:
  files: ../shared/data/web/pages-*.jsonl.gz
  shards: 2

scores: [reliance, influence, similarity]

labels:
  method: columns
  topic: topic_id
  format: format_id

sample:
  docs_per_bin: 8
  max_tokens: 128

attribution:
  projections: 8 # eight documents a bin would leave any more unused
  curvature_documents: 256

benchmarks: # a model this small is at chance on lettered options
  socialiqa:
    files: ../shared/data/benchmarks/socialiqa
    form: cloze
    limit: 200
  arc_challenge:
    files: ../shared/data/benchmarks/arc_challenge
    examples: ../shared/data/olmes/fewshot.json
    form: cloze
    limit: 200
  mmlu_social_sciences:
    files: ../shared/data/benchmarks/mmlu
    form: cloze
    limit: 200
  mmlu_stem:
    files: ../shared/data/benchmarks/mmlu
    form: cloze
    limit: 200

design:
  reasoning: {social: socialiqa, stem: arc_challenge}
  knowledge: {social: mmlu_social_sciences, stem: mmlu_stem}

unlearning:
  benchmarks: [socialiqa]
  topics: [Literature, Social Life, Software Development]
  seeds: [0]
  forget_documents: 16
  batch_size: 4
  max_steps: 16
  learning_rate: 0.001 # far above the default, and never fitted again, so that sixteen steps do something
  tune_every: 100
  check_every: 4
  check_documents: 8
