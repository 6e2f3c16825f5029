"""The page of roles, from the roles that each operation of the OpenAPI document declares."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from manual.reference.markdown import as_code, bullets, joined
from whytree.service.kit.roles import ROLE_DUTIES

_VERSION = "/models/{name}/versions/{version}"
_ROUTES = f"""\
Each heading names the roles that may call the routes under it, beside `admin`. `VERSION` stands for
`{_VERSION}`. [Access](access.md) says where a role sees only a part."""


class Operation(NamedTuple):
    """One method of one route, with what the OpenAPI document says of it."""

    route: str
    described: dict[str, Any]


def operations(document: dict[str, Any]) -> Iterator[Operation]:
    """Every operation, under its short name."""
    for path, methods in document["paths"].items():
        short = path.replace(_VERSION, "VERSION") if path.startswith(_VERSION) else path
        for method, described in methods.items():
            yield Operation(f"{method.upper()} {short}", described)


def page(document: dict[str, Any]) -> str:
    """Every role, and every route under the roles that may call it."""
    by_roles: dict[str, list[str]] = {}
    for route, described in operations(document):
        by_roles.setdefault(_who(described.get("x-roles")), []).append(route)
    return joined(
        "# Roles and routes",
        "## Roles",
        bullets(f"`{role}`: {duty}" for role, duty in ROLE_DUTIES.items()),
        "## Routes",
        _ROUTES,
        *(f"### {who}\n\n{as_code(routes)}" for who, routes in sorted(by_roles.items())),
    )


def _who(roles: list[str] | None) -> str:
    if roles is None:
        return "Anyone, with no key"
    others = [role for role in ROLE_DUTIES if role in roles and role != "admin"]
    return ", ".join(others).capitalize() or "Admin alone"
