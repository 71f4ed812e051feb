"""Prefect events to alert on: `recsys.retrain.promoted`, `.rejected`, `.unchanged`, `.failed`."""

from typing import Any

from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun
from prefect.events import emit_event

from recsys_core.outcome import Outcome
from tasks.step import step
from tasks.tracking.registry import Registry


@step("announce")
def announce(outcome: Outcome) -> Outcome:
    """Record a success for `recsys status`, and tell Prefect's automations of the decision."""
    Registry(outcome.name).record_success()
    emit_event(
        f"recsys.retrain.{outcome.decision}",
        {
            "prefect.resource.id": f"recsys.model.{outcome.name}",
            "prefect.resource.name": outcome.name,
        },
        payload={"reason": outcome.reason, "version": outcome.version, "model": outcome.best},
    )
    return outcome


def announce_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A flow's hook. The recipe may be the fault, so the event names the run and not the model."""
    emit_event(
        f"recsys.{flow.name}.failed",
        {
            "prefect.resource.id": f"recsys.run.{flow_run.id}",
            "prefect.resource.name": flow_run.name,
        },
        payload={"reason": state.message, "recipe": flow_run.parameters.get("recipe")},
    )
