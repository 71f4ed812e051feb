"""The servers and the worker that `recsys run` and `recsys up` start, on loopback."""
