"""A saved model as an MLflow pyfunc."""

from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from recsys_core.card import Card
from tasks.tracking.store import client

CODE = Path(__file__).with_name("pyfunc.py")
NEEDS = "recsys-pipeline", "mlflow", "torch"
TOLERANCE = 1e-5


def log_model(run_id: str, name: str, model_path: Path, example: pd.DataFrame) -> str:
    """Log a saved model under its run, once however often this is called. Returns its address."""
    store = client()
    outputs = store.get_run(run_id).outputs
    for output in outputs.model_outputs if outputs else []:
        if store.get_logged_model(output.model_id).status == "READY":
            return f"models:/{output.model_id}"
    return Model.log(
        artifact_path=None,
        flavor=mlflow.pyfunc,
        run_id=run_id,
        name=name,
        python_model=str(CODE),
        artifacts={"model": str(model_path)},
        signature=_signature(example),
        input_example=example,
        # Inferring them takes seconds, and pins a `+cpu` torch that no index has.
        pip_requirements=[f"{need}=={version(need).partition('+')[0]}" for need in NEEDS],
        metadata={"scores": _meaning(Card.read(model_path))},
    ).model_uri


def saved_model(mlflow_model: Path) -> Path:
    """Where the core's saved model lies in a downloaded MLflow model."""
    flavor = Model.load(mlflow_model).flavors["python_function"]
    return mlflow_model / flavor["artifacts"]["model"]["path"]


def verify(uri: str, rows: pd.DataFrame, evaluated: pd.Series) -> None:
    """Load a logged model back, as its users will, and insist on the scores it was judged by."""
    with TemporaryDirectory() as folder:
        scores = mlflow.pyfunc.load_model(uri, dst_path=folder).predict(rows)["score"]
    same = np.isclose(scores, evaluated, rtol=0, atol=TOLERANCE, equal_nan=True)
    if not same.all():
        raise RuntimeError(
            f"Loaded back, {uri} gives other scores than in evaluation on {(~same).sum()} of "
            f"{len(rows)} rows. It was not registered."
        )


def _signature(example: pd.DataFrame) -> ModelSignature:
    """MLflow's own types would bend ids, so the model checks its values itself."""
    inputs = Schema([ColSpec(AnyType(), name, required=False) for name in example.columns])
    return ModelSignature(inputs, Schema([ColSpec("double", "score")]))


def _meaning(card: Card) -> str:
    if card.sampled:
        return "Scores rank. They are not click probabilities, since negatives were sampled."
    return "Scores are probabilities of a positive label."
