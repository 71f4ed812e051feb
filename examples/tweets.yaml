# MovieTweetings 100K, by Dooms et al. A rating of 8 or more, out of 10, is a positive.
name: tweets
data:
  path: data/movietweetings/ratings.dat
  separator: "::"
  columns: [user, movie, rating, time]
  user: user
  item: movie
  time: time
  label: {column: rating, at_least: 8}
  items:
    path: data/movietweetings/movies.dat
    separator: "::"
    columns: [movie, title, genres]
    key: movie
features:
  item: {genres: {kind: multi, separator: "|"}}
