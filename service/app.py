"""The application factory."""

from http import HTTPStatus
from importlib import import_module

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

from whytree.core.feedback import InputError
from whytree.service.context import Context
from whytree.service.errors import Invalid, Problem
from whytree.service.settings import Settings

FEATURES = (
    "decisions",
    "inference_protocol",
    "datasets",
    "training",
    "jobs",
    "models",
    "scorings",
    "audits",
    "alternatives",
    "monitoring",
    "operations",
    "console",
)


def create_app(settings: Settings | None = None) -> FastAPI:
    app = FastAPI(title="whytree")
    app.state.context = Context(settings or Settings())
    for feature in FEATURES:
        app.include_router(import_module(f"whytree.service.{feature}.routes").router)

    @app.exception_handler(InputError)
    @app.exception_handler(Problem)
    async def answer(request: Request, error: Problem | InputError) -> JSONResponse:
        problem = error if isinstance(error, Problem) else Invalid("invalid_input", str(error), error.field)
        title = HTTPStatus(problem.status).phrase
        body = {"status": problem.status, "title": title, "code": problem.code, "detail": problem.detail}
        return JSONResponse(body | {"field": problem.field}, problem.status, media_type="application/problem+json")

    return app
