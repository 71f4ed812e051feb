"""Paths that are URLs, and may hold secrets."""

import re

SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+://"


def is_url(path: str) -> bool:
    return bool(re.match(SCHEME, path))


def public_url(path: str) -> str:
    """The path without a URL's user, password and query string."""
    if not is_url(path):
        return path
    scheme, _, rest = path.partition("://")
    # Passwords are often pasted unescaped, so `name:` starts one unless it is a host and port.
    port = r"(?!\d+(?:[/?]|$))" if scheme.lower().startswith("http") else ""
    rest = re.sub(rf"^(?:[^/?#]*@|[^/?#:\[]*:{port}.*@)", "", rest, flags=re.DOTALL)
    return f"{scheme}://{re.split(r'[?#]', rest)[0]}"
