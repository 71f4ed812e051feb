"""Tells a failing disk, database or network from bad input and from our own faults."""

import sqlite3

import duckdb
import httpx

from recsys_core.errors import BadInput
from tasks.tracking.store import unavailable


def is_outage(error: BaseException | None) -> bool:
    if error is None or isinstance(error, BadInput):
        return False
    outside = OSError, duckdb.IOException, sqlite3.OperationalError, httpx.TransportError
    return isinstance(error, outside) or unavailable(error) or is_outage(error.__cause__)
