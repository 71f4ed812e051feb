"""The whole pipeline: log -> ingest -> train -> evaluate -> register -> report."""

from prefect import State, flow
from prefect.states import Completed

from flows.cluster import machines_for
from recsys_core.outcome import Outcome
from recsys_core.pruning import tidy_turn
from recsys_core.workspace import Workspace
from tasks.champion import find_champion
from tasks.evaluate import evaluate
from tasks.events import announce, announce_failure
from tasks.ingest import ingest_log
from tasks.plan import check_log, plan
from tasks.recipes import read_recipe
from tasks.register import register
from tasks.report import report
from tasks.tracked import tracked
from tasks.train import train


@flow(on_failure=[announce_failure], on_crashed=[announce_failure], persist_result=False)
def retrain(
    recipe: str = "", overrides: list[str] | None = None, force: bool = False
) -> State[Outcome]:
    """Train on the recipe's log, and promote the best model if it passes the gate.

    Args:
        recipe: The path of a recipe. Left empty, the demo on simulated data.
        overrides: Recipe keys to change, each as `a.b=value`.
        force: Train even if this data and recipe have been decided on.
    """
    settings = read_recipe(recipe, overrides)
    with (
        tidy_turn(Workspace.of(settings.name), settings.retention),
        machines_for(settings) as machines,
    ):
        champion = find_champion(settings)
        dataset = ingest_log(settings, champion, machines)
        job = plan(settings, dataset, champion)
        if job.earlier and not force:
            return _ending(announce(job.earlier))
        drift = check_log(job)
        with tracked(job):
            trained = [train(job, model, machines) for model in settings.models]
            results = evaluate(job, trained, drift)
            outcome = announce(register(job, trained, results))
            return _ending(report(job, trained, outcome))


def _ending(outcome: Outcome) -> State[Outcome]:
    """A rejection is a success, under a name that stands out in Prefect's UI."""
    name = "Rejected" if outcome.decision == "rejected" else "Completed"
    return Completed(name=name, message=outcome.headline, data=outcome)
