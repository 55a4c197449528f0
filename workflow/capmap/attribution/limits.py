"""The bounds that keep a quadratic score's cost from growing with the queries and with the sample."""

# It is exact up to this many queries. Beyond, they share this many sums, and a document's score gains an unbiased
# error of at most sqrt(2 / MOST_VECTORS) of its mean squared cosine.
MOST_VECTORS = 512

# In the atlas, the groups of one projection take at most this many bytes, unless two groups a bin need more.
GROUP_BYTES = 230_000_000
MOST_GROUPS = 32
