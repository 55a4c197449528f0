# A study. Paths count from the folder that you run capmap in. Commented lines show optional settings.
name: mine # results go to results/mine/

model:
  documents: HuggingFaceTB/SmolLM2-135M # the base model: a Hub id, id@revision or a folder
  # queries: HuggingFaceTB/SmolLM2-135M-Instruct # its fine-tune, to sketch the questions with
  # trained_on_corpus: true # only if you know it: the report then reads the map as what the model learnt from

# scores: [reliance, influence, similarity] # default: the first two. Similarity alone needs no gradients.

corpus:
  files: data/*.jsonl.gz # a glob, a folder, a list, or hf://datasets/OWNER/NAME/GLOB
  # text: text # the field with the text; dots reach into nested fields
  # shards: 1 # jobs to share the files among: aim at a few million documents each

labels:
  method: classifier # WebOrganizer's 24 topics x 24 formats. Or `columns`, or `embedding`.
  # taxonomy: taxonomy.yaml # labels of your own: `topics: [...]`, and `formats: [...]` if you want two axes
  # topic: source # for `columns`: the field with each document's topic

sample:
  docs_per_bin: 1000 # the cost is in proportion; on a laptop, try 8. Raising it keeps every full shard.
  max_tokens: 4096 # on a laptop, try 128. For reliance, many short documents beat a few long ones.

# attribution:
#   projections: 16 # documents take turns among them; each is a replicate of the map

benchmarks:
  socialiqa: {} # built in, from the Hub; on a laptop, add `limit: 200`
  # mine: {files: questions.jsonl} # question, choices, answer

unlearning:
  benchmarks: [] # none yet: look at the map first, then list the benchmarks to test
  # topics: [Literature, Health] # default: all. Each benchmark, topic and seed trains two adapters.
  # seeds: [0, 1, 2]
  # pairs: [documents, bins] # forget each topic's most influential documents, its leading bins, or both
