"""The registered model's entry point. MLflow copies this file, so it imports nothing of ours.

The core travels beside it under a name that stands for its content: see `logged_model.py`.
"""

from importlib import import_module
from typing import Any

import pandas as pd
from mlflow import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext


class ClickModel(PythonModel):
    """Scores rows of raw values."""

    def load_context(self, context: PythonModelContext) -> None:
        core = import_module(f"{context.model_config['package']}.predictor")
        self.predictor = core.Predictor.load(context.artifacts["model"])
        self._bad_input = core.BadInput

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        try:
            return self.predictor.predict(model_input)
        except self._bad_input as error:  # MLflow's server passes on only its own errors' words
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(ClickModel())
