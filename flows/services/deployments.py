"""Applies prefect.yaml to the Prefect server, with what its deployments need there."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.automations import AutomationCore
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from flows.services.service import PYTHON_MODULE
from recsys_core.folders import home

POOL = "recsys"


def deploy(recipe: Path | None, overrides: Sequence[str], cron: str | None) -> list[str]:
    """Create or update the work pool, the watchdog and the deployments. Returns their names."""
    _prepare_server()
    project = _packaged("prefect.yaml")
    for deployment in project["deployments"]:
        _fill_in(deployment, recipe, overrides, cron)
    folder = home() / "prefect"
    (folder / "prefect.yaml").write_text(yaml.safe_dump(project))
    command = [*PYTHON_MODULE, "prefect", "--no-prompt", "deploy", "--all"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"`prefect deploy` failed:\n{done.stdout}{done.stderr}")
    return [f"{d['entrypoint'].partition(':')[2]}/{d['name']}" for d in project["deployments"]]


def _fill_in(
    deployment: dict[str, Any], recipe: Path | None, overrides: Sequence[str], cron: str | None
) -> None:
    ours = {"recipe": str(recipe.resolve()) if recipe else "", "overrides": list(overrides)}
    deployment["parameters"] = deployment["parameters"] | ours
    if cron and deployment["name"] == "nightly":
        deployment["schedules"][0]["cron"] = cron


def _prepare_server() -> None:
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(
                WorkPoolCreate(name=POOL, type="process", base_job_template=template)
            )
        watchdog = AutomationCore.model_validate(_packaged("watchdog.yaml"))
        if not client.read_automations_by_name(watchdog.name):
            client.create_automation(watchdog)


def _packaged(name: str) -> dict[str, Any]:
    return yaml.safe_load((files("flows") / name).read_text())
