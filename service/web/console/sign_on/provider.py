"""All that is said to the sign-on provider. This module is slow to import, so only signing in imports it.

Nothing of the provider's is cached. Its description and its keys are read at each sign-in, so a new key works at once,
a withdrawn one stops at once, and nobody is sent to a provider that is down.
"""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import (
    InvalidIDTokenError,
    InvalidUserInfoError,
    MismatchingIssuerError,
    OAuthError,
)
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App

from whytree.service.kit.addresses import is_protected
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Forbidden, Problem, Unavailable
from whytree.service.web.console.sign_on.attempts import SignOnAttempt
from whytree.service.web.console.sign_on.people import Person, groups_in

_PATIENCE_SECONDS = 5  # for all the requests of one step together
_CLOCK_SKEW_SECONDS = 60
_MOST_AT_ONCE = 32  # so that those who wait for a provider that hangs cannot fill the server
_PUBLIC_KEY_ALGORITHMS = [
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
    "Ed25519",
]
_NEEDED_ADDRESSES = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")

log = logging.getLogger(__name__)


class Provider:
    """The OpenID Connect provider that the settings name. Waiting for it takes no thread and no database connection."""

    def __init__(self, ctx: Context) -> None:
        self._settings = ctx.settings
        self._certificates = httpx2.create_ssl_context()
        self._in_progress = 0

    async def address_for(self, attempt: SignOnAttempt, *, ask_again: bool) -> str:
        """Where the browser goes to sign in. `ask_again` has the provider ask who it is, even if it remembers."""
        async with self._client() as client:
            found = await client.create_authorization_url(
                attempt.redirect_uri,
                scope=self._scopes(client.server_metadata),
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
                prompt="login" if ask_again else None,
            )
        return found["url"]

    async def person_in(self, answer: Mapping[str, str], attempt: SignOnAttempt) -> Person:
        """Who signed in, from the query with which the provider sent the browser back."""
        if "error" in answer or not answer.get("code"):
            raise _refusal(f"The provider did not sign you in ({_error_code(answer.get('error'))}).")
        groups_claim = self._settings.oidc_groups_claim
        async with self._client() as client:
            token = await client.fetch_access_token(
                attempt.redirect_uri, code=answer["code"], code_verifier=attempt.code_verifier
            )
            # This checks the signature, the issuer, the audience, the authorized party, the times and the nonce.
            verified = await client.parse_id_token(token, attempt.nonce, leeway=_CLOCK_SKEW_SECONDS)
            if verified is None:
                raise _refusal("The provider sent no ID token.")
            claims = dict(verified)
            is_whole = claims.get("name") and groups_in(claims, groups_claim)
            if not is_whole and client.server_metadata.get("userinfo_endpoint"):
                token["userinfo"] = verified  # Authlib requires the answer's subject to be this one's
                claims = dict(await client.userinfo(token=token)) | {name: it for name, it in claims.items() if it}
        return Person.of_claims({**claims, "sub": verified["sub"]}, groups_claim)

    def _scopes(self, description: Mapping[str, Any]) -> str:
        """The scopes to ask for. Some providers give groups only for the scope `groups`, and others refuse it."""
        usual = ["profile", "email", *(["groups"] if "groups" in description.get("scopes_supported", ()) else [])]
        chosen = (self._settings.oidc_scopes or "").replace(",", " ").split()
        return " ".join(dict.fromkeys(["openid", *(chosen or usual)]))

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[StarletteOAuth2App]:
        """A client that has read the provider's description. Whatever fails in the block is raised as a Problem."""
        if self._in_progress >= _MOST_AT_ONCE:
            raise Unavailable(
                "provider_unavailable", "Too many people are waiting for the provider. Try again shortly."
            )
        self._in_progress += 1
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                yield await self._discover()
        except Problem:
            raise
        except Exception as error:  # an answer of the wrong shape can fail in the libraries in any way
            raise _as_problem(error) from None
        finally:
            self._in_progress -= 1

    async def _discover(self) -> StarletteOAuth2App:
        """A new client, set up by the provider's description of itself. Authlib checks the issuer in that."""
        settings = self._settings
        assert settings.oidc_issuer and settings.oidc_client_secret
        client = OAuth().register(
            "provider",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret.get_secret_value(),
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "verify": self._certificates},
        )
        description = await client.load_server_metadata()
        for name in (*_NEEDED_ADDRESSES, "userinfo_endpoint"):
            if (name in _NEEDED_ADDRESSES or description.get(name)) and not is_protected(description.get(name, "")):
                raise _refusal(f"The provider's description of itself has no HTTPS address for {name}.")
        # Whatever the provider offers, a token that anyone with the client's secret could sign proves nothing.
        description["id_token_signing_alg_values_supported"] = _PUBLIC_KEY_ALGORITHMS
        methods = description.get("token_endpoint_auth_methods_supported", ())
        if "client_secret_post" in methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client


def _as_problem(error: Exception) -> Problem:
    """What to tell of a failure. It never quotes the provider's own words, which could repeat the client's secret."""
    if isinstance(error, MismatchingIssuerError):
        return _refusal("The provider calls itself by another name than WHYTREE_OIDC_ISSUER.")
    if isinstance(error, InvalidIDTokenError):
        claim = re.findall(r"claim:? '(\w{1,20})'", error.description or "")[:1]
        return _refusal(f"The provider's ID token is not valid ({' '.join([_error_code(error.error), *claim])}).")
    if isinstance(error, InvalidUserInfoError):
        return _refusal("The provider's user information is not valid, or is about someone else.")
    if isinstance(error, OAuthError) and error.error == "invalid_client":
        return _refusal("The provider refused WHYTREE_OIDC_CLIENT_ID or WHYTREE_OIDC_CLIENT_SECRET (invalid_client).")
    if isinstance(error, AuthlibBaseError):
        return _refusal(f"The provider did not confirm the sign-in ({_error_code(error.error)}).")
    detail = f"The sign-on provider {_outage(error)}. Try again shortly. Keys still work, and decisions go on."
    log.warning("a sign-in failed with %s: %s", type(error).__name__, detail)
    return Unavailable("provider_unavailable", detail)


def _outage(error: Exception) -> str:
    """How the provider failed, as the end of a sentence."""
    if isinstance(error, TimeoutError | httpx2.TimeoutException):
        return f"did not answer within {_PATIENCE_SECONDS} seconds"
    if isinstance(error, httpx2.HTTPStatusError):
        return f"answered with the status {error.response.status_code} at {error.request.url.path}"
    if isinstance(error, httpx2.TransportError):
        return "has a certificate that is not trusted here" if "CERTIFICATE" in str(error) else "cannot be reached"
    return "gave an answer that cannot be read"


def _refusal(cause: str) -> Forbidden:
    """The problem for a sign-in that cannot be trusted. It is also logged, for whoever must mend it."""
    log.warning("a sign-in was refused: %s", cause)
    return Forbidden("sign_on_refused", f"{cause} Sign in again, and tell an administrator if this goes on.")


def _error_code(code: object) -> str:
    """The provider's code for an error, if it looks like one."""
    return code if isinstance(code, str) and _ERROR_CODE.fullmatch(code) else "no reason given"
