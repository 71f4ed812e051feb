"""The process of Prefect's server, listening on a socket that it inherits."""

import socket
import sys
from urllib.parse import urlsplit

import uvicorn
from filelock import FileLock
from prefect.server.api.collections import KNOWN_VIEWS
from prefect.server.api.server import create_app
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from flows.services.service import LOOPBACK
from recsys_core.folders import home


def local_only(app: ASGIApp) -> ASGIApp:
    """Whoever reaches this API can run code, so a foreign page in the user's browser must not."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        host = f"//{headers.get('host', 'localhost')}"
        if {urlsplit(url).hostname for url in (host, headers.get("origin", host))} <= LOOPBACK:
            await app(scope, receive, send)
        else:
            await PlainTextResponse("This server is for localhost.", 403)(scope, receive, send)

    return guarded


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Two servers must not create or migrate the database at once."""
        with FileLock(home() / "prefect" / "start.lock"):
            await super().startup(sockets)


def main() -> None:
    # With no address to fetch its catalogues from, the UI shows the copies that ship with Prefect.
    KNOWN_VIEWS.update(dict.fromkeys(KNOWN_VIEWS, ""))
    descriptor, mode = sys.argv[1:]
    api = create_app(ephemeral=mode != "full")
    app = api if mode == "for-nodes" else local_only(api)  # that one has a password instead
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5)
    Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main()
