"""Who may ask: anyone on this machine, or else only those who hold the token."""

from ipaddress import ip_address
from secrets import compare_digest

from recsys_core.errors import BadInput


def check_exposure(host: str, token: str) -> None:
    if not token and not is_loopback(host):
        raise BadInput(
            f"--host {host!r} can be reached from other machines. Set RECSYS_TOKEN to a long "
            "random secret, which callers then send as `Authorization: Bearer TOKEN`."
        )


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def holds_token(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and compare_digest(given.encode("latin-1"), token.encode())
