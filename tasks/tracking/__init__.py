"""All of the MLflow code."""


def is_server(tracking_uri: str) -> bool:
    """Whether a store is reached through a server, and not as a database."""
    return tracking_uri.startswith(("http", "databricks"))
