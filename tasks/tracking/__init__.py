"""All of the MLflow code."""
