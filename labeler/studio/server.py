"""Label Studio's ML backend protocol.

Label Studio waits one second for `/health` and `/webhook`. Both are coroutines that touch neither
the database nor the model, so no other work can hold them up.
"""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from labeler.core.errors import LabelerError
from labeler.studio.credentials import Credentials
from labeler.studio.payloads import StudioTask

MAX_REQUEST_BYTES = 64_000_000
MAX_TASKS = 10_000


class Backend(Protocol):
    def version(self) -> str: ...

    def versions(self) -> list[str]: ...

    def predict(
        self, tasks: Sequence[StudioTask], label_config: str | None
    ) -> list[dict[str, Any]]: ...

    def report(self) -> str: ...

    def metrics(self) -> bytes: ...

    def notify(self, *, train: bool) -> None:
        """Something changed in Label Studio, or a retrain was asked for. Must return at once."""


class _PredictRequest(BaseModel):
    tasks: list[StudioTask] = Field(max_length=MAX_TASKS)
    label_config: str | None = None


class _Event(BaseModel):
    action: str = ""


class _Authentication:
    """Middleware rather than a dependency, so that a stranger's request body is never read."""

    def __init__(self, app: ASGIApp, credentials: Credentials) -> None:
        self._app = app
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        header = dict(scope["headers"]).get(b"authorization", b"")
        if scope["path"] == "/health" or self._credentials.accepts(header):
            await self._app(scope, receive, send)
        else:
            challenge = {"WWW-Authenticate": 'Basic realm="labeler"'}
            refusal = JSONResponse({"error": "Credentials are needed."}, 401, challenge)
            await refusal(scope, receive, send)


class _SizeLimit:
    """A body of no stated length is counted as it comes."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stated, received = int(dict(scope["headers"]).get(b"content-length", 0)), 0

        async def counted() -> Message:
            nonlocal received
            if stated <= MAX_REQUEST_BYTES:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= MAX_REQUEST_BYTES:
                    return message
            raise HTTPException(413, f"A request may have {MAX_REQUEST_BYTES:,} bytes.")

        await self._app(scope, counted, send)


def create_app(backend: Backend, credentials: Credentials) -> FastAPI:
    app = FastAPI(title="labeler", openapi_url=None)
    app.add_middleware(_SizeLimit)
    app.add_middleware(_Authentication, credentials=credentials)
    registry = CollectorRegistry()
    seconds = Histogram("labeler_predict_seconds", "Time to answer /predict", registry=registry)
    webhooks = Counter("labeler_webhooks", "Webhooks from Label Studio", registry=registry)

    @app.exception_handler(LabelerError)
    async def refuse(_: Request, error: LabelerError) -> JSONResponse:
        return JSONResponse({"error": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    async def refuse_body(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own reply repeats the whole body.
        problem = error.errors()[0]
        return JSONResponse(
            {"error": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"}, 422
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP"}

    @app.post("/webhook")
    async def webhook(event: _Event) -> dict[str, str]:
        webhooks.inc()
        backend.notify(train=event.action == "START_TRAINING")
        return {"status": "ok"}

    # The body holds the project creator's token, which we neither need nor read.
    @app.post("/setup")
    def setup() -> dict[str, str]:
        return {"model_version": backend.version()}

    @app.get("/versions")
    def versions() -> dict[str, list[str]]:
        return {"versions": backend.versions()}

    @app.get("/report")
    def report() -> HTMLResponse:
        return HTMLResponse(backend.report(), headers={"Cache-Control": "no-store"})

    @app.post("/predict")
    def predict(request: _PredictRequest) -> JSONResponse:
        with seconds.time():
            return JSONResponse({"results": backend.predict(request.tasks, request.label_config)})

    @app.get("/metrics")
    def metrics() -> Response:
        text = backend.metrics() + generate_latest(registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    return app


def listen(host: str, port: int, *, setting: str, insist: bool) -> socket.socket:
    """Bind the port or, unless the user asked for that very one, any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if insist:
            raise LabelerError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Change the setting {setting}."
            ) from None
        return listen(host, 0, setting=setting, insist=True)


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Answer requests from a thread. They queue on the socket until it is ready."""
    # Connections inherit this. Without it, every reply on a kept-alive one waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        app, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
