"""The routes. One thread scores, request by request, and the event loop stays free to answer."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from recsys_core.errors import BadInput
from recsys_core.predictor import naming_rows
from recsys_core.serving import messages
from recsys_core.serving.access import holds_token, is_loopback
from recsys_core.serving.follower import Follower, InService, warm_up
from recsys_core.serving.messages import MAX_BODY_BYTES, Invocation, Ranking

Question = type[Invocation] | type[Ranking]


def create_app(name: str, follower: Follower, token: str = "") -> FastAPI:
    scorer = ThreadPoolExecutor(1, "scorer")

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with scorer, follower.following():
            # Torch keeps a pool of threads for each thread that calls it.
            scorer.submit(warm_up, follower.current.predictor).result()
            yield

    async def answer(question: Question, request: Request) -> Response:
        _admit(request, token)
        try:
            body = await _body(request)
        except ClientDisconnect:  # no fault of ours, so no traceback in the log
            raise HTTPException(400, "The body was cut off.") from None
        return await asyncio.wrap_future(scorer.submit(_answer, question, body, follower.current))

    app = FastAPIOffline(title=f"recsys: {name}", redoc_url=None, lifespan=lifespan)

    @app.post("/invocations", **_described(Invocation, messages.Predictions, token))
    async def invocations(request: Request) -> Response:
        """Score rows, each with its own history."""
        return await answer(Invocation, request)

    @app.post("/rank", **_described(Ranking, messages.Rankings, token))
    async def rank(request: Request) -> Response:
        """Rank candidates for one history."""
        return await answer(Ranking, request)

    @app.get("/health")
    async def health() -> messages.Health:
        """The version in service, and the columns that it reads."""
        model, problem = follower.current, follower.problem
        version, columns = model.version, model.predictor.columns
        return messages.Health(model_version=version, name=name, columns=columns, problem=problem)

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        reply = _reply({"message": error.detail}, follower.current, error.status_code)
        reply.headers.update(error.headers or {})
        return reply

    _add_components(app.openapi())
    return app


def _admit(request: Request, token: str) -> None:
    if token and not holds_token(request.headers.get("authorization", ""), token):
        message = "Send the server's token as `Authorization: Bearer TOKEN`."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    # A web page could otherwise reach this port under a name of its own.
    if not token and not is_loopback(request.url.hostname or ""):
        raise HTTPException(403, "Call this server as localhost, or start it with RECSYS_TOKEN.")


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is past the limit of {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _answer(question: Question, body: bytes, model: InService) -> Response:
    try:
        with naming_rows():
            return _reply(question.read(body).answer(model.predictor), model)
    except BadInput as error:
        return _reply({"message": str(error)}, model, 400)


def _reply(content: dict[str, Any], model: InService, status: int = 200) -> Response:
    spelt = to_json({"model_version": model.version} | content, inf_nan_mode="null")
    return Response(spelt, status, media_type="application/json")


def _described(question: Question, reply: type, token: str) -> dict[str, Any]:
    """A route's OpenAPI. FastAPI cannot infer it, since the body is read here, within its limit."""
    schema = {"$ref": f"#/components/schemas/{question.__name__}"}
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {
        "responses": {200: {"model": reply}, "4XX": {"model": messages.Refusal}},
        "openapi_extra": {"requestBody": body, "security": [{"token": []}] if token else []},
    }


def _add_components(openapi: dict[str, Any]) -> None:
    components = openapi["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for question in Invocation, Ranking:
        schema = question.model_json_schema(ref_template="#/components/schemas/{model}")
        components["schemas"] |= schema.pop("$defs", {}) | {question.__name__: schema}
