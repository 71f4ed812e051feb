"""Shows a decision to people: in a report, in MLflow and in Prefect."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from recsys_core.data.dataset import Dataset
from recsys_core.outcome import Outcome
from recsys_core.report import notes
from tasks import links
from tasks.champion import fetch
from tasks.job import Champion, Job, Trained
from tasks.step import step
from tasks.tracking.pages import Pages
from tasks.tracking.registry import Registry

log = logging.getLogger(__name__)


def report(job: Job, trained: list[Trained], outcome: Outcome) -> Outcome:
    """The decision has been made, and stands whatever goes wrong here."""
    with _forgiving("The report could not be written"):
        outcome = outcome.model_copy(update={"report": write_report(job, trained, outcome)})
    with _forgiving("The decision could not be described in MLflow and Prefect"):
        publish(job, outcome)
    return outcome


@step("write report")
def write_report(job: Job, trained: list[Trained], outcome: Outcome) -> Path:
    from recsys_core.assessment import Assessment  # torch, which an unchanged run never needs
    from recsys_core.report import page

    assessment = Assessment(job.recipe, Dataset.open(job.dataset), job.folder)
    fits, champion = {model.name: model.fit for model in trained}, _judged_against(job, outcome)
    rival = page.Rival(champion.version, champion.card.overview) if champion else None
    return page.write_report(assessment, outcome, fits, rival)


@step("publish")
def publish(job: Job, outcome: Outcome) -> None:
    pages = Pages.of(job, outcome)
    parts = [
        f"**{links.literal(outcome.headline)}**",
        links.link_line(pages.links()),
        *map(links.literal, notes.cautions(outcome)),
        links.table(notes.scoreboard(outcome)),
    ]
    pages.publish(text := "\n\n".join(parts))
    show_in_prefect(outcome.name, f"v{outcome.version} {outcome.decision}", text)


def show_in_prefect(name: str, result: str, text: str) -> None:
    """Name the flow run after its result. Its artifact joins those of the earlier ones."""
    key = re.sub(r"[^a-z0-9]+", "-", f"{flow_run.flow_name}-{name}".lower())
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=f"{name} {result}")
    create_markdown_artifact(text, key, links.literal(f"{name}: {result}"))


def _judged_against(job: Job, outcome: Outcome) -> Champion | None:
    """Not `job.champion`, if there was a rollback during training."""
    versions = {version.version: version for version in Registry(outcome.name).versions()}
    return fetch(job.recipe, versions.get(versions[outcome.version].previous_champion or 0))


@contextmanager
def _forgiving(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("%s (%s: %s). The decision stands.", what, type(error).__name__, error)
