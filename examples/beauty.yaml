# Amazon Beauty reviews (5-core), by McAuley et al. Every review is a positive.
name: beauty
data:
  path: data/amazon-beauty.csv.gz
  user: user_id
  item: item_id
  time: timestamp
features:
  item: {category_id: sparse}
split: {by: last}
negatives: {per_positive: 1, sampling: uniform}
