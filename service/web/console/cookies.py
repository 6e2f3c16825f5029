"""How the console's cookies are set, and the address at which browsers reach it."""

from datetime import timedelta

from fastapi import Request, Response

from whytree.service.kit.context import Context

ASK_AGAIN = "whytree_ask_again"
"""The cookie of a browser whose next sign-in must not rest on what the provider remembers."""

_ASK_AGAIN_LIFETIME = timedelta(days=30)


def own_address(ctx: Context, request: Request) -> str:
    """The console's scheme and host. Unless a setting gives them they are the request's, so trust them with nothing."""
    return ctx.settings.oidc_public_url or f"{request.url.scheme}://{request.url.netloc}"


def set_cookie(
    ctx: Context, request: Request, response: Response, name: str, value: str, lifetime: timedelta, path: str = "/"
) -> None:
    """Set a cookie that scripts cannot read, and that another site's forms do not send."""
    secure = request.url.scheme == "https" or own_address(ctx, request).startswith("https:")
    seconds = int(lifetime.total_seconds())
    response.set_cookie(name, value, seconds, path=path, secure=secure, httponly=True, samesite="lax")


def ask_again_next_time(ctx: Context, request: Request, response: Response) -> None:
    """Have the provider ask who signs in next in this browser. It would otherwise let the last person straight in."""
    set_cookie(ctx, request, response, ASK_AGAIN, "1", _ASK_AGAIN_LIFETIME)
