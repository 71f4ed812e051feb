"""`recsys serve`."""

import gc
import os
import signal
import socket
from contextlib import suppress
from typing import Annotated

import typer

from flows.cli.terminal import Json, Name, answer
from recsys_core.errors import BadInput
from recsys_core.serving.access import check_exposure

Host = Annotated[str, typer.Option(help="Any but a loopback address needs RECSYS_TOKEN.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")]

MAX_CONNECTIONS = 256


def serve(name: Name, host: Host = "127.0.0.1", port: Port = 8000, as_json: Json = False) -> None:
    """Score over HTTP with the champion, following promotions and rollbacks, until stopped."""
    token = os.environ.get("RECSYS_TOKEN", "").strip()
    check_exposure(host, token)
    # A request is many small operations, too small to be worth waking more threads for.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would ignore it
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), _listen(host, port) as listener:
        _serve(name, listener, token, as_json)


def _serve(name: str, listener: socket.socket, token: str, as_json: bool) -> None:
    import uvicorn

    from recsys_core.serving.app import create_app
    from recsys_core.serving.follower import Follower
    from tasks.tracking.logged_model import load_predictor
    from tasks.tracking.registry import Registry

    registry = Registry(name)
    gc.freeze()  # else a request now and then waits for a walk over all that the imports made
    follower = Follower(registry.in_service, lambda version: load_predictor(registry.uri(version)))
    app = create_app(name, follower, token)
    url, version = _url(listener), follower.current.version
    text = f"Serving version {version} of {name} at {url}. The routes are at {url}/docs."
    answer(text, {"url": url, "model_version": version}, as_json)
    settings = uvicorn.Config(
        app, log_level="warning", limit_concurrency=MAX_CONNECTIONS, timeout_graceful_shutdown=30
    )
    uvicorn.Server(settings).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BadInput(
            f"Cannot listen on port {port} of {host}: {error.strerror}. "
            "Stop what holds it, or give another --port or --host."
        ) from None
    # asyncio sets TCP_NODELAY only where a socket names its protocol. Else replies wait 40 ms.
    return socket.socket(proto=socket.IPPROTO_TCP, fileno=listener.detach())


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
