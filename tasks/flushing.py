"""Prefect sends task states and log lines in the background, and our servers do not stay."""


def flush() -> None:
    """Deliver the last of them while the server is still there."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
