"""The roles, and the setting that gives them to a sign-on provider's groups."""

import json
from typing import Any, Literal, TypeAlias, get_args

from whytree.service.kit.errors import Invalid, suggestion

Role: TypeAlias = Literal["admin", "modeller", "approver", "auditor", "reviewer", "scorer"]
"""From the one that sees most to the one that sees least."""

ROLES: tuple[Role, ...] = get_args(Role)

ROLE_DUTIES: dict[Role, str] = {
    "admin": "Does everything, within change control.",
    "modeller": "Reads as an auditor does, makes versions and proposes them. Never promotes or approves.",
    "approver": "Reads as an auditor does, approves or rejects proposals, and rolls back.",
    "auditor": "Reads everything, asks what-ifs, and runs audits and evaluations.",
    "reviewer": "Makes the final decision on an application.",
    "scorer": "Is a backend: asks for decisions, reads its own, and reports outcomes.",
}


def read_group_roles(setting: str | dict[str, Any]) -> dict[str, list[Role]]:
    """Each group's roles, from a JSON object or from `group=role,group=role`."""
    group_roles: dict[str, list[Role]] = {}
    for group, given in setting.items() if isinstance(setting, dict) else _pairs(setting):
        roles = given if isinstance(given, list) else [given]
        if not group or not roles:
            raise _unreadable()
        for role in roles:
            if role not in ROLES:
                detail = f"WHYTREE_OIDC_ROLES gives {group!r} the unknown role {role!r}. {suggestion(str(role), ROLES)}"
                raise Invalid("invalid_input", detail)
        group_roles.setdefault(group, []).extend(roles)
    return group_roles


def _pairs(text: str) -> list[tuple[str, Any]]:
    """Each group that the text names, with what it is given. A group may be named more than once."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text, object_pairs_hook=list)
        except ValueError:
            raise _unreadable() from None
    entries = (entry.rpartition("=") for entry in text.split(",") if entry.strip())
    return [(group.strip(), role.strip()) for group, _, role in entries]


def _unreadable() -> Invalid:
    return Invalid(
        "invalid_input",
        "WHYTREE_OIDC_ROLES must look like credit-risk=approver,analysts=modeller or like "
        '{"credit-risk": ["approver", "reviewer"]}. A group with a comma in its name needs the second form.',
    )
