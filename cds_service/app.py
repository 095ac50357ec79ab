"""Puts the routes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import httpx
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from cds_service.api import score
from cds_service.audit import capabilities
from cds_service.audit import routes as audit
from cds_service.config import Settings
from cds_service.errors import RefusalError
from cds_service.hooks import routes as hooks
from cds_service.hooks import schemas
from cds_service.monitoring import status
from cds_service.monitoring.logs import RequestLog
from cds_service.pages import calculator, render
from cds_service.runtime import Clock, Runtime, utc_now
from cds_service.serving.guard import Guard
from cds_service.serving.open_routes import OpenRoutes
from cds_service.serving.replies import refusal_response
from cds_service.smart import routes as smart


class App(FastAPI):
    """Hook calls go past FastAPI's layers and routing, which they have no use for."""

    hook_calls: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and scope["path"] in hooks.CALLS:
            scope["app"] = self
            await self.hook_calls(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        components = document.setdefault("components", {})
        components.setdefault("schemas", {}).update(schemas.components())
        components.setdefault("securitySchemes", {}).update(schemas.SECURITY_SCHEMES)
        components["securitySchemes"].update(capabilities.SECURITY_SCHEMES)
        return document


def create_app(
    settings: Settings,
    *,
    transport: httpx.AsyncBaseTransport | None = None,
    clock: Clock = utc_now,
    home: APIRouter = calculator.home,
    request_log: RequestLog | None = None,
    metrics_port: int | None = None,
) -> FastAPI:
    """The ledger is opened when the app starts. Tests replace the `transport` and the `clock`.

    `home` serves `/`. With `metrics_port`, only that port serves `/metrics`.
    """

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with Runtime(settings, transport, clock) as app.state.runtime:
            yield

    app = App(
        title="Nodule CDS",
        summary="Lung-nodule decision support. Not a cleared medical device.",
        version=version("nodule-cds"),
        lifespan=lifespan,
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        exception_handlers={HTTPException: _no_such_route},
        # Its spans and logs would hold URLs and error messages, which can name a patient.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for router in (
        hooks.router,
        audit.router,
        score.router,
        status.router,
        render.router,
        calculator.router,
        smart.router,
        home,
    ):
        app.include_router(router)
    app.state.metrics_port = metrics_port

    def guarded(app: ASGIApp) -> ASGIApp:
        guard = Guard(app, request_log)
        if not settings.cors_origins:
            return guard
        return CORSMiddleware(
            guard,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type"],
        )

    app.hook_calls = guarded(hooks.serve_call)
    app.add_middleware(OpenRoutes)
    app.add_middleware(guarded)
    return app


async def _no_such_route(_request: Request, error: HTTPException) -> Response:
    response = refusal_response(RefusalError(error.status_code, error.detail))
    response.headers.update(error.headers or {})
    return response
