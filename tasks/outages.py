"""Tells a failing disk, database or network from bad input and from our own faults."""

import sqlite3
import textwrap

import httpx
from safetensors import SafetensorError

from recsys_core.errors import BadInput
from tasks.tracking.store import unavailable


def is_outage(error: BaseException | None) -> bool:
    if error is None or isinstance(error, BadInput):
        return False
    if isinstance(error, SafetensorError):
        return "I/O error" in str(error)
    outside = OSError, sqlite3.OperationalError, httpx.TransportError
    return isinstance(error, outside) or unavailable(error) or is_outage(error.__cause__)


def briefly(error: BaseException) -> str:
    """On one line. A full disk can fail a hundred files, and the first says it all."""
    return textwrap.shorten(str(error), 500, placeholder=" ...")
