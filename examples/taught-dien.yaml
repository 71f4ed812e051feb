# DIEN as it is widely taught: embeddings of norm at most 1, and an auxiliary loss on each past
# event's own label. On MovieLens ml-latest-small, by GroupLens.
name: taught-dien
data:
  path: data/ml-latest-small/ratings.csv
  user: userId
  item: movieId
  time: timestamp
  label: {column: rating, at_least: 4}
history: {events: all}
models:
  - kind: dien
    signals: []
    product: false
    id_dropout: 0
    mini_batch_l2: 0
    embedding_size: 32
    max_norm: 1
    auxiliary: label
    alpha: 1
    tower: [200, 80]
    activation: dice
training: {freshness: 0}
