"""Who asks for a page, and with which address."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Depends, Request

from whytree.service.kit.access.callers import Caller, Role, require
from whytree.service.kit.errors import NotFound, suggestion
from whytree.service.kit.http.paging import Paging
from whytree.service.web.console.forms import Form
from whytree.service.web.console.sessions import COOKIE, session_caller

Choice = TypeVar("Choice")

PAGE_SIZE = 25
LATEST_DECISIONS = 10_000
"""How many a page of figures reads, so that it takes no longer as the log grows."""


@dataclass(frozen=True)
class Visit:
    """All that a page needs of a request."""

    caller: Caller | None
    path: str
    query: Form
    posted: bool
    arrived_at: datetime | None = None  # if the request then waited for a helper

    @classmethod
    def of(cls, request: Request, caller: Caller | None) -> "Visit":
        """The visit that a request makes. `caller` is None for someone who has not signed in."""
        path = quote(request.scope["path"])
        query = Form(request.query_params.multi_items())
        return cls(caller, path, query, posted=request.method == "POST", arrived_at=request.scope.get("arrived_at"))

    @property
    def who(self) -> Caller:
        """The caller, on a page that only those who are signed in can reach."""
        assert self.caller is not None
        return self.caller

    @property
    def may_read(self) -> bool:
        """Whether the caller may see data sets, models and every decision."""
        return self.caller is not None and self.caller.may("auditor")

    @property
    def may_review(self) -> bool:
        """Whether the caller may approve or refuse a decision."""
        return self.caller is not None and self.caller.may("reviewer")

    @property
    def may_change(self) -> bool:
        """Whether the caller may upload, train, import, edit, revise and propose."""
        return self.caller is not None and self.caller.may("modeller")

    @property
    def may_approve(self) -> bool:
        """Whether the caller may approve, reject and roll back."""
        return self.caller is not None and self.caller.may("approver")

    @property
    def is_admin(self) -> bool:
        """Whether the caller may also promote, move aliases and delete."""
        return self.caller is not None and self.caller.may("admin")

    def address(self, **changes: object) -> str:
        """This page's address with some options changed. None removes one."""
        kept = [pair for pair in self.query.pairs if pair[0] not in changes]
        query = urlencode(kept + [(name, str(value)) for name, value in changes.items() if value is not None])
        return f"{self.path}?{query}" if query else self.path

    def chosen(self, option: str, by_name: Mapping[str, Choice]) -> Choice | None:
        """The one that the address names, or else the first."""
        name = self.query.get(option)
        if name and name not in by_name:
            raise NotFound(f"unknown_{option}", f"There is no {option} {name[:80]!r} here. {suggestion(name, by_name)}")
        return by_name[name] if name else next(iter(by_name.values()), None)

    def paging(self, option: str = "cursor") -> Paging:
        """The page of a list that the address asks for, by the cursor in that option."""
        return Paging(limit=PAGE_SIZE, cursor=self.query.get(option)[:1000] or None)


class _Admit:
    """A route's dependency, which lets in admins and these roles, and gives the visit."""

    def __init__(self, *roles: Role) -> None:
        self.roles = roles

    def __call__(self, request: Request) -> Visit:
        caller = session_caller(request.app.state.context, request.cookies.get(COOKIE))
        request.scope["caller"] = caller  # for the request log, and the error page
        return Visit.of(request, require(caller, *self.roles))


AdminVisit = Annotated[Visit, Depends(_Admit())]
ModellerVisit = Annotated[Visit, Depends(_Admit("modeller"))]
ApproverVisit = Annotated[Visit, Depends(_Admit("approver"))]
AuditorVisit = Annotated[Visit, Depends(_Admit("auditor"))]
ReviewerVisit = Annotated[Visit, Depends(_Admit("reviewer"))]
QueueVisit = Annotated[Visit, Depends(_Admit("auditor", "reviewer"))]
NoticeVisit = Annotated[Visit, Depends(_Admit("scorer", "auditor"))]
AnyVisit = Annotated[Visit, Depends(_Admit("scorer", "auditor", "reviewer"))]
