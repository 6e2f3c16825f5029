"""An attempt to sign in, from leaving for the provider until coming back.

The browser keeps the attempt in a cookie, so any server can finish it, and a stranger who begins one stores nothing.
The state, the nonce and PKCE's verifier are hashes of the whole cookie. So they are of no use in another browser, and
an attempt that was altered, to make it last longer for example, no longer fits the provider's answer.
"""

import hashlib
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta

from pydantic import AwareDatetime, BaseModel, Field

from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Malformed

ATTEMPT_LIFETIME = timedelta(minutes=10)


class SignOnAttempt(BaseModel):
    """What the browser keeps while it is at the provider."""

    redirect_uri: str
    next_page: str
    began_at: AwareDatetime = Field(default_factory=now)
    secret: str = Field(default_factory=secrets.token_urlsafe, repr=False)

    @property
    def state(self) -> str:
        return self._hash("state")

    @property
    def nonce(self) -> str:
        return self._hash("nonce")

    @property
    def code_verifier(self) -> str:
        return self._hash("code verifier")

    @property
    def cookie(self) -> str:
        return urlsafe_b64encode(self.model_dump_json().encode()).decode().rstrip("=")

    def _hash(self, purpose: str) -> str:
        return hashlib.sha256(f"{purpose}\0{self.cookie}".encode()).hexdigest()


def cookie_name(state: str) -> str:
    """The name of an attempt's cookie. Each has its own, so that several tabs can sign in at once."""
    return f"whytree_attempt_{state[:12]}"


def attempt_with(state: str, cookies: Mapping[str, str]) -> SignOnAttempt:
    """This browser's attempt that has the state. Raises Malformed if it has none, or began it too long ago."""
    with suppress(ValueError):
        attempt = SignOnAttempt.model_validate_json(urlsafe_b64decode(cookies.get(cookie_name(state), "") + "=="))
        if (
            secrets.compare_digest(attempt.state.encode(), state.encode())
            and now() - attempt.began_at < ATTEMPT_LIFETIME
        ):
            return attempt
    raise stale_attempt()


def stale_attempt() -> Malformed:
    """The problem for an answer that fits no open attempt."""
    detail = "That sign-in was used already, took over ten minutes, or began in another browser. Sign in again."
    return Malformed("stale_sign_in", detail)
