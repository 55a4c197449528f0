# The demo. Its corpus and questions are small and model-written, with one topic written to teach each benchmark.
# docs/config.md lists every setting.
name: demo

model:
  documents: HuggingFaceTB/SmolLM2-135M
  queries: HuggingFaceTB/SmolLM2-135M-Instruct

corpus:
  files: [resources/demo/corpus-*.jsonl, resources/demo/lessons.jsonl]
  shards: 2

labels:
  method: embedding
  taxonomy: resources/demo/taxonomy.yaml

sample:
  docs_per_bin: 24
  max_tokens: 64

attribution:
  projections: 8
  curvature_documents: 96

benchmarks:
  social_reasoning:
    files: resources/demo/social_reasoning.jsonl
    examples: resources/demo/social_reasoning.examples.jsonl
  science_reasoning:
    files: resources/demo/science_reasoning.jsonl
    examples: resources/demo/science_reasoning.examples.jsonl
  social_knowledge:
    files: resources/demo/social_knowledge.jsonl
    examples: resources/demo/social_knowledge.examples.jsonl
  stem_knowledge:
    files: resources/demo/stem_knowledge.jsonl
    examples: resources/demo/stem_knowledge.examples.jsonl

design:
  reasoning: {social: social_reasoning, stem: science_reasoning}
  knowledge: {social: social_knowledge, stem: stem_knowledge}

unlearning:
  benchmarks: [social_reasoning]
  topics: [0, 2]
  seeds: [0]
  forget_documents: 3
  batch_size: 2
  max_steps: 4
  learning_rate: 0.0005 # far above the default, so that four steps do something
  tune_every: 4
  check_documents: 3
