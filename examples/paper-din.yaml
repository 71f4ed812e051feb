# DIN as in Zhou et al., KDD 2018: one hidden layer of 36 in the unit, weights that are not
# normalised, Dice, and mini-batch aware regularisation. On Amazon Beauty, by McAuley et al.
name: paper-din
data: {path: data/amazon-beauty.csv.gz, user: user_id, item: item_id, time: timestamp}
features:
  item: {category_id: sparse}
split: {by: last}
negatives: {sampling: uniform}
models:
  - &base
    kind: pooling
    signals: []
    product: false
    contrastive: 0
    id_dropout: 0
    tower: [200, 80]
    activation: dice
    mini_batch_l2: 0.01
  - <<: *base
    kind: din
    attention_layers: [36]
    attention_activation: dice
    softmax: false
training: {patience: 4}
