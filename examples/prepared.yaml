# Datawhale's movie_sample.txt, derived from MovieLens: each row brings its own history.
# With three users it shows that prepared samples work, not that a model is good.
name: prepared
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
  user: {gender: sparse, age: sparse}
