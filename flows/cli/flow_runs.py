"""Runs a flow from the command line."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module

from tasks.flushing import flush


@contextmanager
def orchestrated(*modules: str) -> Iterator[None]:
    """Provide a Prefect server. While one starts, import `modules` and open the MLflow store."""
    from flows.services.servers import prefect_for_a_command
    from tasks.display import showing

    def prepare() -> None:
        gc.disable()  # imports make no garbage, and looking for it slows them and the exit
        for module in modules:
            import_module(module)
        import_module("tasks.tracking.store").client()
        gc.freeze()
        gc.enable()

    # The command reports an error once, itself.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_FLOWS_HEARTBEAT_FREQUENCY", "30")
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        with showing("start Prefect and MLflow"):
            stack.enter_context(prefect_for_a_command(prepare))
        stack.callback(flush)
        # With this tag and heartbeats, the watchdog of `recsys up` ends the run if it is killed.
        with import_module("prefect").tags("recsys"):
            yield
