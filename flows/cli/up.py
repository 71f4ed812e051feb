"""`recsys up`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from flows.cli.terminal import Json, OptionalRecipe, Overrides, answer, say, table
from recsys_core.errors import BadInput

Port = Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")]
Cron = Annotated[
    str | None, typer.Option(help="When retrain/nightly runs, in UTC. Left out, '0 3 * * *'.")
]


def up(
    recipe: OptionalRecipe = None,
    overrides: Overrides = None,
    cron: Cron = None,
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    as_json: Json = False,
) -> None:
    """Run a Prefect server, a worker and the MLflow UI until stopped."""
    from flows.services.stack import running
    from recsys_core.folders import home
    from recsys_core.recipe import load_recipe
    from tasks.recipes import as_parameter

    if recipe:
        load_recipe(recipe, overrides or ())
    if cron:
        _check_cron(cron)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would ignore it
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    say("Starting...")
    with (
        suppress(KeyboardInterrupt),
        running(recipe, as_parameter(overrides), cron, prefect_port, mlflow_port) as stack,
    ):
        rows = [
            ("Prefect", stack.prefect_api.removesuffix("/api")),
            ("MLflow", stack.mlflow),
            ("Recipe", recipe or "the demo, on simulated data"),
            ("Deployments", ", ".join(stack.deployments)),
            ("Logs", home() / "logs"),
        ]
        start = f"PREFECT_API_URL={stack.prefect_api} prefect deployment run retrain/nightly"
        data = {"prefect_api": stack.prefect_api, "mlflow": stack.mlflow}
        answer(f"{table(rows)}\n\nTo retrain now: {start}\nCtrl-C stops it all.", data, as_json)
        stack.keep_alive()
    say("Stopped.")


def _check_cron(cron: str) -> None:
    from datetime import datetime

    from cronsim import CronSim, CronSimError

    try:
        CronSim(cron, datetime.now())
    except CronSimError as error:
        raise BadInput(f"--cron: {error} in {cron!r}. Write one like '0 3 * * *'.") from None
