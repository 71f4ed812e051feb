# DIEN as in Zhou et al., AAAI 2019: a GRU, the next-event auxiliary loss, bilinear attention
# and the AUGRU. On Amazon Beauty, by McAuley et al.
name: paper-dien
data: {path: data/amazon-beauty.csv.gz, user: user_id, item: item_id, time: timestamp}
features:
  item: {category_id: sparse}
split: {by: last}
negatives: {sampling: uniform}
models:
  - kind: dien
    signals: []
    product: false
    contrastive: 0
    id_dropout: 0
    mini_batch_l2: 0
    embedding_size: 18
    feature_size: 18
    attention: bilinear
    cell: augru
    auxiliary: next
    alpha: 1
    tower: [200, 80]
    activation: dice
training: {patience: 4}
