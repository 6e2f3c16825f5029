"""The routes that sign in and out."""

from fastapi import APIRouter, Request, Response

from whytree.service.kit.access.callers import needs_credentials
from whytree.service.kit.context import AppContext
from whytree.service.kit.errors import Unauthorized
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.sessions import COOKIE, LIFETIME, close_session, open_session
from whytree.service.web.console.visits import Visit

router = APIRouter(prefix="/console")


@router.get("/sign-in")
def sign_in_page(ctx: AppContext, request: Request) -> Response:
    """The form that takes a key. A server with no keys needs none."""
    return page(Visit.of(request, None), "sign_in") if needs_credentials(ctx) else go_to("/")


@router.post("/sign-in")
def sign_in(ctx: AppContext, request: Request, form: Posted) -> Response:
    """Open a session for the key, and go on to the page that was asked for."""
    key = form.get("key").strip()
    try:
        token = open_session(ctx, key)
    except Unauthorized as problem:
        form.refuse("key", problem.detail if key else "Paste your key.", problem.status)
        return page(Visit.of(request, None), "sign_in", form)
    response = go_to(_next_page(form))
    if token is not None:
        secure = request.url.scheme == "https"
        seconds = int(LIFETIME.total_seconds())
        response.set_cookie(COOKIE, token, seconds, secure=secure, httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
def sign_out(ctx: AppContext, request: Request) -> Response:
    """End the session, and forget its cookie."""
    if token := request.cookies.get(COOKIE):
        close_session(ctx, token)
    response = go_to(at("sign-in"))
    response.delete_cookie(COOKIE, httponly=True)
    return response


def _next_page(form: Form) -> str:
    """Where to go after signing in. It is only ever a page of the console, so that no link can lead to another site."""
    return form.get("next") if form.get("next").startswith("/console/") else "/"
