"""A person as the provider describes them, and the caller that they are here."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whytree.service.kit.access.callers import PERSON, Caller
from whytree.service.kit.errors import Forbidden
from whytree.service.kit.roles import ROLES
from whytree.service.kit.settings import Settings

_LONGEST_SUBJECT = 255  # OpenID Connect's own limit
_LONGEST_NAME = 100
_GROUPS_SHOWN = 10


@dataclass(frozen=True)
class Person:
    """Someone who has signed in at the provider. Only the subject tells who they are: names change, and repeat."""

    subject: str
    name: str
    groups: list[str]

    @classmethod
    def of_claims(cls, claims: Mapping[str, Any], groups_claim: str) -> "Person":
        """The person whom verified claims describe. Raises Forbidden if their subject cannot go in a record."""
        subject = claims["sub"]
        if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
            raise Forbidden("sign_on_refused", "The provider's subject for you is not 1 to 255 printable characters.")
        return cls(subject, _recorded_name(claims), groups_in(claims, groups_claim))

    def as_caller(self, settings: Settings) -> Caller | None:
        """The caller with the roles that the settings now give this person's groups, or None if they give none."""
        given = {role for group in self.groups for role in settings.oidc_roles.get(group, ())}
        if not given:
            return None
        first, *others = sorted(given, key=ROLES.index)
        # A scorer is held to its own decisions only as a first role. As another, it would open every notice.
        return Caller(PERSON + self.subject, self.name, first, frozenset(others) - {"scorer"})

    def without_role(self, settings: Settings) -> Forbidden:
        """The refusal of someone with no role, with what an administrator needs to give them one."""
        if self.groups:
            more = " and more" if len(self.groups) > _GROUPS_SHOWN else ""
            cause = f"None of your groups has one: {', '.join(self.groups[:_GROUPS_SHOWN])}{more}."
        else:
            cause = f"The provider named no group of yours in the claim “{settings.oidc_groups_claim}”."
        return Forbidden("no_role", f"You are {self.name}, and have no role here. {cause} Ask an administrator.")


def groups_in(claims: Mapping[str, Any], claim: str) -> list[str]:
    """The groups in a claim. If no claim has that whole name, its dots lead into one, as in `realm_access.roles`."""
    found: Any = claims
    for step in [claim] if claim in claims else claim.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    return [group for group in (found if isinstance(found, list) else [found]) if isinstance(group, str)]


def _recorded_name(claims: Mapping[str, Any]) -> str:
    """A person's name in records: their full name, and then their account in brackets.

    People can often choose their own names. No key's name has brackets, and a command's `cli:USER` has a colon, so
    this passes for neither.
    """
    account = _plain(claims.get("preferred_username")) or _plain(claims.get("email")) or _plain(claims["sub"])
    name = _plain(claims.get("name"))
    return f"{name} ({account})" if name and name != account else f"{account} (signed in)"


def _plain(claim: object) -> str:
    """A claim as one short line, with no colon, no bracket, and no character that cannot be seen."""
    text = unicodedata.normalize("NFKC", claim) if isinstance(claim, str) else ""
    kept = "".join(each if each.isprintable() and each not in ":()" else " " for each in text)
    return " ".join(kept.split())[:_LONGEST_NAME].rstrip()
