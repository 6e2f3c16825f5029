"""What the gateway knows of each route, read once from its declaration.

Only this module uses FastAPI's `Dependant` and `get_flat_params`, which are not public. The public way to a route's
options is the OpenAPI document, which is too slow to build in every helper, and leaves out the console and the roles.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args, get_origin
from urllib.parse import parse_qsl

from fastapi import FastAPI, params
from fastapi.dependencies.models import Dependant
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute, iter_route_contexts

from whytree.service.kit.access.callers import Allow, Role
from whytree.service.kit.direct import DirectCall, own_body_limit
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.validation import not_an_option

HEALTH_PATHS = ("/health/live", "/health/ready", "/v2/health/live", "/v2/health/ready")
_DOCS_PATHS = ("/docs", "/docs/oauth2-redirect")
_UPLOAD_PATHS = ("/datasets", "/models/{name}/import")


@dataclass(slots=True)
class Rule:
    method: str
    path: str
    pattern: re.Pattern[str] | None = None
    roles: tuple[Role, ...] | None = None
    """Who may call it, beside admins. None if the gateway asks for no key."""
    options: Mapping[str, bool] | None = None
    """The query options, and whether each may be repeated. None if any query will do."""
    decides: bool = False
    waits: bool = False
    """Whether it may wait for a job."""
    is_health: bool = False
    is_console: bool = False
    takes_json: bool = False
    streams_body: bool = False
    direct: DirectCall | None = None
    function: Any = None
    logged_as: str = field(init=False)

    def __post_init__(self) -> None:
        self.logged_as = json.dumps({"method": self.method, "route": self.path}, separators=(",", ":"))[1:-1]

    def check_query(self, query: bytes) -> None:
        if self.options is None:
            return
        seen = set()
        for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
            if name not in self.options:
                words = not_an_option(name, list(self.options))
                raise Invalid("unknown_option", f"?{name[:100]} {words}{'' if words[-1] == '?' else '.'}", name[:100])
            if name in seen and not self.options[name]:
                raise Invalid("invalid_input", f"?{name} is given more than once. Give it one value.", name)
            seen.add(name)


UNMATCHED = Rule("other", "other", streams_body=True)
"""Static files and unknown addresses, under one name, so that clients cannot make new time series or log text."""


class Rules:
    def __init__(self, app: FastAPI) -> None:
        self.all = [
            _rule(route, method)
            for route in iter_route_contexts(app.routes)
            if isinstance(route.original_route, APIRoute)
            for method in sorted(route.methods or ())
        ]
        # Scanning finds the route that FastAPI will, even if an earlier pattern covers a fixed path.
        self._fixed = {(rule.method, rule.path): self._scan(rule.method, rule.path) for rule in self.all}

    def find(self, method: str, path: str) -> Rule:
        return self._fixed.get((method, path)) or self._scan(method, path)

    def _scan(self, method: str, path: str) -> Rule:
        return next((rule for rule in self._at(path) if rule.method == method), UNMATCHED)

    def _at(self, path: str) -> Iterator[Rule]:
        return (rule for rule in self.all if rule.pattern and rule.pattern.match(path))

    def methods_at(self, path: str) -> list[str]:
        return sorted({rule.method for rule in self._at(path)})


def _rule(route: Any, method: str) -> Rule:
    calls = list(_calls(route.dependant))
    is_console = route.endpoint.__module__.startswith("whytree.service.web.console")
    is_health = route.path in HEALTH_PATHS
    is_page = is_console or route.path in _DOCS_PATHS
    # Closed unless opened: a route that names no role is for admins. The console checks its own cookie.
    roles = next((call.roles for call in calls if isinstance(call, Allow)), ())
    options = None if is_page else _options(route.dependant)
    direct = next((call for call in calls if isinstance(call, DirectCall)), None)
    return Rule(
        method,
        route.path_format,
        route.path_regex,
        roles=None if is_page or is_health else roles,
        options=options,
        decides=direct is not None or route.path.endswith("/infer"),
        waits="wait" in (options or ()),
        is_health=is_health,
        is_console=is_console,
        takes_json=route.body_field is not None and not isinstance(route.body_field.field_info, params.Form),
        streams_body=own_body_limit in calls or (method == "POST" and route.path in _UPLOAD_PATHS),
        direct=direct,
        function=route.endpoint,
    )


def _calls(dependant: Dependant) -> Iterator[object]:
    for dependency in dependant.dependencies:
        yield dependency.call
        yield from _calls(dependency)


def _options(dependant: Dependant) -> dict[str, bool]:
    return {
        option.validation_alias or option.alias: _is_sequence(option.field_info.annotation)
        for option in get_flat_params(dependant)
        if not isinstance(option.field_info, params.Path | params.Header | params.Cookie)
    }


def _is_sequence(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple, set) or any(map(_is_sequence, get_args(annotation)))
