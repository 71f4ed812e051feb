"""Prefect flows and the `recsys` command."""

import tasks  # noqa: F401  (sets the defaults that must precede Prefect's and MLflow's import)
