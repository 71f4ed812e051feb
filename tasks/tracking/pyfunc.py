"""The registered model's code. MLflow copies this file, so it imports neither flows nor tasks."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from recsys_core.predictor import Predictor


class ClickModel(PythonModel):
    """Scores rows of raw ids."""

    def load_context(self, context: PythonModelContext) -> None:
        self.predictor = Predictor.load(Path(context.artifacts["model"]))

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        return self.predictor.predict(model_input)


set_model(ClickModel())
