# MovieLens ml-latest-small, by GroupLens. A rating of 4 or more is a positive.
name: movies
data:
  path: data/ml-latest-small/ratings.csv
  user: userId
  item: movieId
  time: timestamp
  label: {column: rating, at_least: 4}
  items: {path: data/ml-latest-small/movies.csv, key: movieId}
features:
  item: {genres: {kind: multi, separator: "|"}}
