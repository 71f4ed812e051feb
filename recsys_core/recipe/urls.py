"""Paths that are URLs, and may hold secrets."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"


def is_url(path: str) -> bool:
    return bool(re.match(_SCHEME, path))


def public_url(path: str) -> str:
    """The path without a URL's user, password and query string."""
    if not is_url(path):
        return path
    # Passwords are often pasted unescaped, so all that stands between `name:` and an @ goes.
    path = re.sub(
        rf"^({_SCHEME})(?:[^/?#]*@|[^/?#:]*:(?!\d+[/?]).*@)", r"\1", path, flags=re.DOTALL
    )
    return re.split(r"[?#]", path)[0]
