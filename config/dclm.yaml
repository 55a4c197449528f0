# The study of config/olmo3.yaml for DCLM 7B and DCLM-Baseline. It has not been run.
# docs/presets.md gives the sources.
name: dclm

model:
  # In open_lm's format, which capmap reads itself. It takes the queries too, unless you set `queries`.
  documents: apple/DCLM-7B
  parameters: 6.9e+9
  trained_on_corpus: true

corpus:
  # For a tenth of the download, name one folder, such as global-shard_03_of_10, and divide the numbers below by 10.
  files: hf://datasets/mlfoundations/dclm-baseline-1.0/global-shard_*/local-shard_*/*.jsonl.zst
  url: url
  shards: 1024 # about 3 million documents a job. Raise it if jobs outlast your time limit.
  documents: 3.0e+9 # repeats included, so forecasts err high
  gigabytes: 6000 # a lower bound

labels:
  method: classifier # WebOrganizer's 24 topics x 24 formats
  fraction: 1.0 # labelling costs in proportion. Lower it if you can accept fewer documents in the rarest bins.

sample:
  # The paper's size. Start with 1024, which docs/validation.md puts at about the paper's precision for a tenth of
  # the sketching. `capmap preview` says whether more would pay, and raising it keeps every full shard.
  docs_per_bin: 10000
  max_tokens: 2048 # the model's context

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
