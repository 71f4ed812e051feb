"""One thin Prefect task per step.

Prefect and MLflow read their settings on import, so this package sets its defaults first.
"""

import logging
import os

DEFAULTS = {
    # Nothing is sent anywhere unless the user asks.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # Prefect's line for each finished task would bury ours in its UI.
    "PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL": "WARNING",
    # MLflow would wait in silence for minutes. The tasks' own retries say what they wait for.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # A model's requirements are its own, whatever project the working folder holds.
    "MLFLOW_UV_AUTO_DETECT": "false",
}

for _name, _value in DEFAULTS.items():
    os.environ.setdefault(_name, _value)

for _name in "recsys_core", "tasks":
    logging.getLogger(_name).setLevel(logging.INFO)
