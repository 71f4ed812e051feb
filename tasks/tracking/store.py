"""Which MLflow store is used, and each recipe's experiment in it."""

import json
import os
import time
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient, MlflowException

from recsys_core.errors import BadInput
from recsys_core.folders import drafting, home
from tasks.tracking import is_server

VIEW = "figures"
"""Each experiment's saved view of its runs, since the UI's own shows no metric."""


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def client() -> MlflowClient:
    """A client of the store, at which `models:/` addresses in this process then point too."""
    uri, database = tracking_uri(), home() / "mlflow.db"
    if uri == f"sqlite:///{database}" and not database.exists():
        _create(database)
    mlflow.set_tracking_uri(uri)
    return MlflowClient()


def experiment_id(name: str) -> str:
    store = client()
    experiment = store.get_experiment_by_name(name)
    if experiment is None:
        # A server chooses where artifacts go. With a database, the working folder would.
        location = None if is_server(tracking_uri()) else (home() / "artifacts" / name).as_uri()
        tags = {"mlflow.experimentKind": "custom_model_development"} | _saved_view()
        return store.create_experiment(name, location, tags)
    if experiment.lifecycle_stage != "active":
        raise BadInput(
            f"name: the MLflow experiment {name!r} is deleted. Choose another name, or run "
            f"`mlflow experiments restore --experiment-id {experiment.experiment_id}`."
        )
    return experiment.experiment_id


def unavailable(error: BaseException) -> bool:
    """Whether this is MLflow's way of saying that its server, database or files failed it."""
    return isinstance(error, MlflowException) and (
        error.error_code == "TEMPORARILY_UNAVAILABLE"
        or error.message.startswith(("API request to", "The following failures occurred"))
    )


def _saved_view() -> dict[str, str]:
    metrics = "test_auc", "test_gauc", "test_logloss", "valid_auc"
    columns = ["attributes.`Dataset`", *(f"metrics.`{name}`" for name in metrics)]
    view = {"name": VIEW, "createdAt": time.time_ns() // 1_000_000}
    state = json.dumps({"selectedColumns": columns})
    return {f"mlflow.sharedViewState.{VIEW}": json.dumps(view | {"state": state})}


def _create(database: Path) -> None:
    """A database killed halfway through its migrations never opens again, so draft it."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with FileLock(home() / "mlflow.lock"):
        if not database.exists():
            with drafting(database) as draft:
                store = SqlAlchemyStore(f"sqlite:///{draft}", (home() / "artifacts").as_uri())
                store.engine.dispose()
