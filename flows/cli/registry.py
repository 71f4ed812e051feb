"""`recsys status` and `recsys rollback`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from flows.cli.terminal import Json, Name, answer, say, table
from recsys_core.errors import BadInput
from recsys_core.report.notes import span

if TYPE_CHECKING:
    from tasks.tracking.registry import Version

MaxAge = Annotated[
    str | None,
    typer.Option(metavar="26h", help="Exit with 1 where the last success is older than this."),
]


def status(name: Name, max_age: MaxAge = None, as_json: Json = False) -> None:
    """Show the champion, each decision and the last success."""
    from tasks.tracking.registry import Registry

    limit = _seconds(max_age) if max_age else None
    registry = Registry(name)
    champion, versions, success = registry.champion(), registry.versions(), registry.last_success()
    age = _age(success) if success else None
    data = {
        "champion": champion and champion.version,
        "last_success": success and success.isoformat(),
        "last_success_age_s": age,
        "versions": [v.model_dump(mode="json", exclude={"applied", "folder"}) for v in versions],
    }
    answer(_describe(name, champion, versions, age), data, as_json)
    if limit is not None and (age is None or age > limit):
        say(f"Error: {name} has had no successful run in the last {max_age}.")
        raise typer.Exit(1)


def rollback(name: Name, as_json: Json = False) -> None:
    """Go one promotion back."""
    from tasks.tracking.registry import Registry

    before, now = Registry(name).roll_back()
    text = f"The champion of {name} is version {now.version} again, in place of {before.version}."
    answer(text, {"champion": now.version, "rolled_back": before.version}, as_json)


def _describe(
    name: str, champion: "Version | None", versions: "list[Version]", age: float | None
) -> str:
    if not versions:
        return f"Nothing is registered as {name}."
    serving = "none"
    if champion:
        serving = f"version {champion.version}, registered {span(_age(champion.created))} ago"
    success = "never" if age is None else f"{span(age)} ago"
    rows: list[list[object]] = [["version", "UTC", "model", "test AUC", "decision", "reason"]]
    for v in versions:
        decision = "promoted, rolled back" if v.rolled_back else v.decision
        rows.append([v.version, f"{v.created:%F %R}", v.model, v.test_auc, decision, v.reason])
    return f"{table(rows)}\n\n{table([('Champion:', serving), ('Last success:', success)])}"


def _age(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def _seconds(duration: str) -> float:
    from recsys_core.recipe.section import SECOND, microseconds

    try:
        return microseconds(duration) / SECOND
    except ValueError as error:
        raise BadInput(f"--max-age: {error}.") from None
