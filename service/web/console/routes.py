"""The console's routes, its static files, and the page for every error."""

from http import HTTPStatus
from importlib import import_module
from pathlib import PurePath

from fastapi import APIRouter, Request, Response

from whytree.service.kit.access.callers import Caller
from whytree.service.kit.errors import NotFound, Problem
from whytree.service.web.console.filters import at
from whytree.service.web.console.rendering import go_to, page, static_files
from whytree.service.web.console.sessions import COOKIE, session_caller
from whytree.service.web.console.visits import Visit

PAGES = (
    "home",
    "sign_in",
    "sign_on",
    "datasets",
    "training",
    "imports",
    "jobs",
    "models",
    "comparisons",
    "promotions",
    "versions",
    "evidence",
    "nodes",
    "editing",
    "policies",
    "applicants",
    "decisions",
    "reviews",
    "outcomes",
    "audits",
    "evaluations",
    "alternatives",
)
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)
for _name in PAGES:
    router.include_router(import_module(f"whytree.service.web.console.pages.{_name}").router)


@router.get("/console/static/{name}")
async def static_file(name: str) -> Response:
    """A style sheet, script or icon. Its address changes with its content, so browsers may keep it for good."""
    if name not in static_files():
        raise NotFound("unknown_address", "There is no such file.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(static_files()[name], headers=headers, media_type=_MEDIA_TYPES[PurePath(name).suffix])


def error_page(request: Request, problem: Problem) -> Response:
    """What the gateway answers a browser with. Whoever is not signed in is sent to do so, and then comes back."""
    visit = Visit.of(request, request.scope.get("caller") or _caller(request, problem))
    if problem.status == HTTPStatus.UNAUTHORIZED:
        return go_to(at("sign-in", next=visit.address() if request.method == "GET" else None))
    response = page(visit, "error", problem=problem)
    response.status_code = problem.status
    return response


def _caller(request: Request, problem: Problem) -> Caller | None:
    """Who is lost, for the menu."""
    try:
        return session_caller(request.app.state.context, request.cookies.get(COOKIE)) if problem.status < 500 else None
    except Problem:
        return None
