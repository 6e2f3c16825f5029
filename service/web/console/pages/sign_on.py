"""The routes that send a browser to the sign-on provider, and take it back.

Both are GETs. The content security policy lets no form lead to another site, and the provider's answer comes from one.
"""

from typing import TYPE_CHECKING

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Problem
from whytree.service.web.console.cookies import ASK_AGAIN, ask_again_next_time, own_address, set_cookie
from whytree.service.web.console.filters import at
from whytree.service.web.console.pages.sign_in import next_page, sign_in_form
from whytree.service.web.console.rendering import go_to
from whytree.service.web.console.sessions import COOKIE, PERSON_LIFETIME, open_person_session
from whytree.service.web.console.sign_on.attempts import ATTEMPT_LIFETIME, SignOnAttempt, attempt_with, cookie_name

if TYPE_CHECKING:
    from whytree.service.web.console.sign_on.provider import Provider

router = APIRouter(prefix="/console/sign-on")

_LONGEST_NEXT_PAGE = 2000  # browsers drop a cookie of over 4 KB


@router.get("")
async def begin_sign_on(ctx: AppContext, request: Request) -> Response:
    """Send the browser to the provider, with a cookie by which to know it again."""
    if not ctx.settings.oidc_issuer:
        return go_to(at("sign-in"))
    wanted = next_page(request.query_params.get("next", ""))
    attempt = SignOnAttempt(
        redirect_uri=own_address(ctx, request) + at("sign-on", "callback"),
        next_page=wanted if len(wanted.encode()) <= _LONGEST_NEXT_PAGE else "/",
    )
    provider = await run_in_threadpool(_provider, ctx)
    try:
        response = go_to(await provider.address_for(attempt, ask_again=ASK_AGAIN in request.cookies))
    except Problem as problem:
        return await _failure_page(ctx, request, problem, wanted)
    set_cookie(ctx, request, response, cookie_name(attempt.state), attempt.cookie, ATTEMPT_LIFETIME, router.prefix)
    return response


@router.get("/callback")
async def finish_sign_on(ctx: AppContext, request: Request) -> Response:
    """Open a session for whom the provider names, and go on to the page that was asked for."""
    if not ctx.settings.oidc_issuer:
        return go_to(at("sign-in"))
    try:
        attempt = attempt_with(request.query_params.get("state", ""), request.cookies)
    except Problem as problem:
        return await _failure_page(ctx, request, problem, "/")
    provider = await run_in_threadpool(_provider, ctx)
    try:
        person = await provider.person_in(request.query_params, attempt)
        token = await run_in_threadpool(open_person_session, ctx, person, attempt)
    except Problem as problem:
        response = await _failure_page(ctx, request, problem, attempt.next_page)
        if problem.code == "no_role":  # they may have another account
            ask_again_next_time(ctx, request, response)
    else:
        response = go_to(next_page(attempt.next_page))
        set_cookie(ctx, request, response, COOKIE, token, PERSON_LIFETIME)
        response.delete_cookie(ASK_AGAIN)
    response.delete_cookie(cookie_name(attempt.state), router.prefix)
    return response


def _provider(ctx: Context) -> "Provider":
    from whytree.service.web.console.sign_on.provider import Provider

    return ctx.part(Provider)


async def _failure_page(ctx: Context, request: Request, problem: Problem, wanted: str) -> Response:
    """The sign-in page, saying why the provider's way did not work."""
    response = await run_in_threadpool(sign_in_form, ctx, request, wanted, failure=problem)
    response.status_code = problem.status
    return response
