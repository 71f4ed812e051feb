# EB-NeRD (demo), by Ekstra Bladet, flattened to one row per article shown.
name: news
data:
  path: data/ebnerd-impressions.parquet
  user: user_id
  item: article_id
  time: impression_time
  label: {column: clicked}
features:
  context: {device_type: sparse}
