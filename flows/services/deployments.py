"""Applies prefect.yaml to the Prefect server, with what its deployments need there."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.automations import AutomationCore, ChangeFlowRunState, EventTrigger, Posture
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.events import ResourceSpecification
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from flows.services.service import PYTHON_MODULE
from recsys_core.folders import home

POOL = "recsys"

# Where worker and flow die together, nothing else would end the run and free its slot.
WATCHDOG = AutomationCore(
    name="recsys: mark silent runs as crashed",
    trigger=EventTrigger(
        posture=Posture.Proactive,
        match=ResourceSpecification({"prefect.resource.id": "prefect.flow-run.*"}),
        match_related=ResourceSpecification(
            {"prefect.resource.role": "tag", "prefect.resource.id": "prefect.tag.recsys"}
        ),
        after={"prefect.flow-run.heartbeat"},
        expect={"prefect.flow-run.*"},
        for_each={"prefect.resource.id"},
        within=timedelta(seconds=90),
    ),
    actions=[ChangeFlowRunState(state=StateType.CRASHED, message="No heartbeat for 90 seconds.")],
)


def deploy(recipe: Path | None, overrides: Sequence[str], cron: str | None) -> list[str]:
    """Create or update the work pool, the watchdog and the deployments. Returns their names."""
    _prepare_server()
    project = yaml.safe_load((files("flows") / "prefect.yaml").read_text())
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
        if not client.read_automations_by_name(WATCHDOG.name):
            client.create_automation(WATCHDOG)
