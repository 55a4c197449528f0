# The study of Matlin et al. (arXiv 2606.19625): OLMo 3 7B on Dolma 3. It has not been run.
# docs/presets.md gives the sources, and the settings closest to the authors' protocol.
name: olmo3

model:
  documents: allenai/Olmo-3-1025-7B
  queries: allenai/Olmo-3-7B-Instruct
  parameters: 7.3e+9
  trained_on_corpus: true

corpus:
  # The glob takes .jsonl.zst and .jsonl.gz, and leaves out partial uploads, whose names end in digits.
  files: hf://datasets/allenai/dolma3_mix-6T-1025-7B@2ca900fbe14e86c5c83d064d9f0882f1c0b8c05b/data/*/*.jsonl.*[tz]
  shards: 512 # about 6 GB and 2.5 million distinct documents a job. Raise it if jobs outlast your time limit.
  documents: 1.26e+9
  gigabytes: 3230

labels:
  method: classifier # WebOrganizer's 24 topics x 24 formats
  fraction: 1.0 # labelling costs in proportion. Lower it if you can accept fewer documents in the rarest bins.

sample:
  # The paper's size. Start with 1024, which docs/validation.md puts at about the paper's precision for a tenth of
  # the sketching. `capmap preview` says whether more would pay, and raising it keeps every full shard.
  docs_per_bin: 10000
  max_tokens: 4096

attribution:
  # The paper's sketch alone, from which reliance is read too. Delete this line before the first run for a better map
  # of reliance, at nearly twice the disk.
  late_rank: null

benchmarks: # built in, from the Hub. Any that you add is a held-out probe, and changes no earlier number.
  socialiqa: {}
  arc_challenge: {}
  mmlu_social_sciences: {}
  mmlu_stem: {}

design:
  reasoning: {social: socialiqa, stem: arc_challenge}
  knowledge: {social: mmlu_social_sciences, stem: mmlu_stem}

# 4 benchmarks x 24 topics x 3 seeds x 2 arms = 576 trainings. To start smaller, list some `topics` or fewer seeds;
# `benchmarks: []` stops at the map.
unlearning:
  seeds: [0, 1, 2]

engine:
  device: cuda # a job that sees no GPU fails at once, and does not crawl on a CPU
