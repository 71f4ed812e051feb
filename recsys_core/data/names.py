"""Column names, which match whatever their letter case, spaces, hyphens and underscores."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from recsys_core.errors import BadInput


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def position(name: str, columns: Sequence[str]) -> int | None:
    """Where the column stands. Among several spellings, the exact one wins."""
    found = [at for at, column in enumerate(columns) if column == name]
    found = found or [at for at, column in enumerate(columns) if folded(column) == folded(name)]
    if len(found) > 1:
        raise BadInput(f"{len(found)} columns are called {name!r}; rename all but one")
    return found[0] if found else None


def missing(name: str, columns: Sequence[str]) -> str:
    """Says that a column is absent, and what is there instead."""
    spellings = {folded(column): column for column in columns}
    near = get_close_matches(folded(name), spellings, n=1, cutoff=0.7)
    shown = ", ".join(f"{column!r:.40}" for column in columns[:20]) + " ..." * (len(columns) > 20)
    guess = f" (did you mean {spellings[near[0]]!r}?)" if near else ""
    return f"no column {name!r}{guess} among {shown or 'none'}"
