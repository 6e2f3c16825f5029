"""The sign-in page, and the routes that sign in with a key and sign out."""

import re
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response

from whytree.service.kit.access.callers import needs_credentials
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Problem, Unauthorized
from whytree.service.web.console.cookies import ask_again_next_time, set_cookie
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.sessions import COOKIE, KEY_LIFETIME, close_session, open_session
from whytree.service.web.console.visits import Visit

router = APIRouter(prefix="/console")


@router.get("/sign-in")
def sign_in_page(ctx: AppContext, request: Request) -> Response:
    """The ways to sign in. A server with no keys and no sign-on needs none."""
    return sign_in_form(ctx, request, request.query_params.get("next", "")) if needs_credentials(ctx) else go_to("/")


@router.post("/sign-in")
def sign_in(ctx: AppContext, request: Request, form: Posted) -> Response:
    """Open a session for the key, and go on to the page that was asked for."""
    key = form.get("key").strip()
    try:
        token = open_session(ctx, key)
    except Unauthorized as problem:
        form.refuse("key", problem.detail if key else "Paste your key.", problem.status)
        return sign_in_form(ctx, request, form.get("next"), form)
    response = go_to(next_page(form.get("next")))
    if token is not None:
        set_cookie(ctx, request, response, COOKIE, token, KEY_LIFETIME)
    return response


@router.post("/sign-out")
def sign_out(ctx: AppContext, request: Request) -> Response:
    """End the session, and forget its cookie."""
    if token := request.cookies.get(COOKIE):
        close_session(ctx, token)
    response = go_to(at("sign-in"))
    response.delete_cookie(COOKIE, httponly=True)
    if ctx.settings.oidc_issuer:
        ask_again_next_time(ctx, request, response)
    return response


def sign_in_form(
    ctx: Context, request: Request, wanted: str, form: Form | None = None, failure: Problem | None = None
) -> Response:
    """The sign-in page, which leads on to the page `wanted`. `failure` is why single sign-on has just failed."""
    wanted = next_page(wanted)
    sign_on = None
    if ctx.settings.oidc_issuer:
        # An attempt must begin at the address that the provider will send it back to, or its cookie is not sent.
        sign_on = (ctx.settings.oidc_public_url or "") + at("sign-on", next=None if wanted == "/" else wanted)
    return page(Visit.of(request, None), "sign_in", form, wanted=wanted, sign_on=sign_on, failure=failure)


def next_page(wanted: str) -> str:
    """Where to go after signing in. It is only ever a page of the console, so that no link can lead to another site."""
    steps = re.split(r"[/\\]", unquote(wanted.partition("?")[0]))
    return wanted if wanted.startswith("/console/") and ".." not in steps else "/"
