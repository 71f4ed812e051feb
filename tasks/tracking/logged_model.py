"""A saved model as an MLflow pyfunc."""

from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import mlflow
import numpy as np
import pandas as pd
from mlflow import MlflowException
from mlflow.artifacts import download_artifacts
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from recsys_core.card import Card
from recsys_core.data.encoder import Encoder
from recsys_core.data.requests import aliases, input_columns
from recsys_core.errors import BadInput
from tasks.tracking.packing import pack_core, requirements
from tasks.tracking.store import client, unavailable

if TYPE_CHECKING:
    from recsys_core.predictor import Predictor

CODE = Path(__file__).with_name("pyfunc.py")
TOLERANCE = 1e-5


def log_model(run_id: str, name: str, model_path: Path, example: pd.DataFrame) -> str:
    """Log a saved model under its run, once however often this is called. Returns its address."""
    store = client()
    run = store.get_run(run_id)
    for output in run.outputs.model_outputs if run.outputs else []:
        if store.get_logged_model(output.model_id).status == "READY":
            return f"models:/{output.model_id}"
    mlflow.set_experiment(experiment_id=run.info.experiment_id)  # or it would land in Default
    with TemporaryDirectory() as folder:
        package = pack_core(Path(folder))
        return Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            run_id=run_id,
            name=name,
            python_model=str(CODE),
            code_paths=[str(package)],
            model_config={"package": package.name},
            artifacts={"model": str(model_path)},
            signature=_signature(model_path, example),
            input_example=example,
            pip_requirements=requirements(),
            metadata={"scores": _meaning(Card.read(model_path))},
        ).model_uri


def saved_model(mlflow_model: Path) -> Path:
    """Where the core's saved model lies in a downloaded MLflow model."""
    flavor = Model.load(mlflow_model).flavors["python_function"]
    return mlflow_model / flavor["artifacts"]["model"]["path"]


def load_predictor(uri: str) -> "Predictor":
    """A logged model's weights and vocabularies, run by the installed code and not by its own."""
    from recsys_core.predictor import Predictor  # torch, which an unchanged run never needs

    if ":" not in uri and not Path(uri, "MLmodel").exists():  # MLflow would call it an outage
        raise BadInput(f"{uri} is no model that recsys has logged: it holds no MLmodel file.")
    client()
    with TemporaryDirectory() as folder:
        try:
            model = saved_model(Path(download_artifacts(uri, dst_path=folder)))
        except (MlflowException, KeyError) as error:
            if unavailable(error):
                raise
            raise BadInput(f"{uri} is no model that recsys has logged: {error}") from None
        return Predictor.load(model)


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


def _signature(model_path: Path, example: pd.DataFrame) -> ModelSignature:
    """MLflow's own types would bend ids, so the model checks its values itself."""
    schema = Encoder.load(model_path / "encoder").schema
    read, spelt_two_ways = input_columns(schema), {*chain(*aliases(schema).items())}
    inputs = [
        ColSpec(AnyType(), name, required=name in read and name not in spelt_two_ways)
        for name in dict.fromkeys([*example.columns, *read])
    ]
    return ModelSignature(Schema([*inputs]), Schema([ColSpec("double", "score")]))


def _meaning(card: Card) -> str:
    if card.sampled:
        return "Scores rank. They are not click probabilities, since negatives were sampled."
    return "Scores are probabilities of a positive label."
