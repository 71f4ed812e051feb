"""The `recsys` command. A command imports what it needs when it runs, so that the rest is fast."""

import sys
import traceback

import typer

from flows.cli import data, node, registry, run, score, serve, tune, up
from flows.cli.terminal import say, show_logs
from recsys_core.errors import BadInput

app = typer.Typer(
    help="Retrains DIN and DIEN click-through models from a behaviour log, unattended.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    tune.tune,
    data.check,
    data.init,
    data.export,
    data.simulate,
    up.up,
    registry.status,
    registry.rollback,
    score.score,
    serve.serve,
    node.node,
):
    app.command()(command)


def main() -> None:
    """Exits with 0 on success, 2 on bad input and 1 on anything else."""
    show_logs()
    try:
        app()
    except BadInput as error:
        say(f"Error: {error}")
        sys.exit(2)
    except Exception as error:
        from tasks.outages import briefly, is_outage

        say(f"Error: {briefly(error)}" if is_outage(error) else traceback.format_exc())
        sys.exit(1)
