"""Addresses in the two UIs, and the Markdown that both of them render."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import urlsplit

from prefect.runtime import flow_run

from recsys_core.recipe.urls import public_url
from recsys_core.report.notes import cell

_USUAL_MLFLOW = "http://127.0.0.1:5000"
"""Where `recsys up` will show a run that was made while it was not running."""


def mlflow_ui() -> str:
    for name in "MLFLOW_UI_URL", "MLFLOW_TRACKING_URI":
        if urlsplit(address := os.environ.get(name, "")).scheme in ("http", "https"):
            return public_url(address).rstrip("/")
    return _USUAL_MLFLOW


def flow_run_page() -> str:
    return public_url(flow_run.ui_url or "")


def literal(text: str) -> str:
    """Markdown that shows just this text, on one line. A `_` inside a word is harmless."""
    return re.sub(r"[\\`*\[\]<>|&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def link_line(links: Mapping[str, str]) -> str:
    return " · ".join(f"[{title}]({address})" for title, address in links.items())


def table(rows: Iterable[Sequence[object]]) -> str:
    headings, *body = [[literal(cell(value)) for value in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *body])
