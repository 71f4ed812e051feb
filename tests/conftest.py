"""Every test gets a home of its own, and none sees the user's servers or settings."""

import os
import shutil
import tempfile
from unittest import mock

import pytest

import tasks  # noqa: F401  (switches telemetry off before a test imports Prefect or MLflow)


def pytest_configure(config):
    for name in "PREFECT_API_URL", "PREFECT_API_KEY", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI":
        os.environ.pop(name, None)
    session = tempfile.TemporaryDirectory(prefix="recsys-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(session.cleanup)
    os.environ["RECSYS_HOME"] = session.name
    os.environ["PREFECT_HOME"] = f"{session.name}/prefect"
    os.environ["RECSYS_RETRY_SECONDS"] = "0.1,0.1"


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """RECSYS_HOME. Whatever the test does to the environment is undone."""
    folder = tmp_path_factory.mktemp("home")
    with mock.patch.dict(os.environ, RECSYS_HOME=str(folder)):
        yield folder


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    from tasks.tracking.store import client

    folder = tmp_path_factory.mktemp("store")
    with mock.patch.dict(os.environ, RECSYS_HOME=str(folder)):
        client()
    return folder / "mlflow.db"


@pytest.fixture
def store(home, empty_store):
    """A client of the home's MLflow store, copied from a template since migrations take seconds."""
    from tasks.tracking.store import client

    shutil.copy(empty_store, home)
    return client()


@pytest.fixture(scope="session")
def prefect_server():
    """The address of one real server for the whole session."""
    from flows.services.servers import prefect_server

    with mock.patch.dict(os.environ):
        server = prefect_server(0, "private", meanwhile=lambda: None)
        server.__enter__()
        url = os.environ["PREFECT_API_URL"]
    yield url
    from tasks.flushing import flush

    flush()
    server.__exit__(None, None, None)


@pytest.fixture
def prefect(prefect_server, home):
    """A client of the shared server, which flows in this process and in commands then use."""
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    os.environ["PREFECT_API_URL"] = prefect_server
    with temporary_settings({PREFECT_API_URL: prefect_server}), get_client(sync_client=True) as api:
        yield api
