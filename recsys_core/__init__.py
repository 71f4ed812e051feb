"""All of the pipeline's logic, free of Prefect and MLflow."""
