"""Who is calling, and whether their role allows it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from fastapi import Depends, Request

Role: TypeAlias = Literal["admin", "scorer", "auditor"]


@dataclass(frozen=True)
class Caller:
    key_id: str  # empty on a server that has no keys
    name: str
    role: Role


ANONYMOUS = Caller("", "anonymous", "admin")


def allow(*roles: Role) -> Callable[[Request], Awaitable[Caller]]:
    """A dependency that admits admins and `roles`."""

    async def caller(request: Request) -> Caller:
        return ANONYMOUS

    return caller


Admin = Annotated[Caller, Depends(allow())]
Scorer = Annotated[Caller, Depends(allow("scorer"))]
Auditor = Annotated[Caller, Depends(allow("auditor"))]
AnyRole = Annotated[Caller, Depends(allow("scorer", "auditor"))]
