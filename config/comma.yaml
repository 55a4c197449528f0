# The study of config/olmo3.yaml for Comma 7B and its training set. It has not been run.
# docs/presets.md gives the sources.
name: comma

model:
  documents: common-pile/comma-v0.1-2t # it takes the queries too. Set `queries` if you have an instruct version.
  parameters: 7.0e+9
  trained_on_corpus: true

corpus:
  # One folder for each of 31 sources. Name folders in place of the first * to study only some.
  files: hf://datasets/common-pile/comma_v0.1_training_dataset@5afc546db324e7f39f297ba757c9a60547151e7c/*/*.chunk.*.jsonl.gz
  shards: 256 # about 3 million documents a job. Raise it if jobs outlast your time limit.
  documents: 7.84e+8 # repeats included, so forecasts err high

labels:
  method: classifier # the records have no URL, so WebOrganizer's -NoURL classifiers label them
  fraction: 1.0 # labelling costs in proportion. Lower it if you can accept fewer documents in the rarest bins.

sample:
  # The paper's size. Start with 1024, which docs/validation.md puts at about the paper's precision for a tenth of
  # the sketching. `capmap preview` says whether more would pay, and raising it keeps every full shard.
  docs_per_bin: 10000
  max_tokens: 4096 # the model's context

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
