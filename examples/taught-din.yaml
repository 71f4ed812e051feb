# DIN as it is widely taught, on Datawhale's movie_sample.txt, which derives from MovieLens.
# With no test rows, the run reports validation figures and promotes nothing.
name: taught-din
data:
  path: data/movie_sample.txt
  separator: "\t"
  columns: [user_id, gender, age, hist_movie_id, hist_len, movie_id, movie_type_id, label]
  user: user_id
  item: movie_id
  history: hist_movie_id
  label: {column: label}
features:
  item: {movie_type_id: sparse}
  user: {user_id: sparse, gender: sparse, age: sparse}
  context: {hist_len: dense}
split: {by: rows, valid: 0.2, test: 0}
models:
  - kind: din
    signals: []
    product: false
    id_dropout: 0
    mini_batch_l2: 0
    embedding_size: 8
    feature_size: 8
    history_tables: separate
    attention_layers: [256, 128, 56]
    attention_activation: prelu
    softmax: false
    tower: [200, 80]
    activation: prelu
training:
  {epochs: 5, patience: 5, batch_size: 64, learning_rate: 0.001, embedding_rate: 0.001, averaging: 0}
