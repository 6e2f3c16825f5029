"""What the gateway knows of each route, read once from its declaration.

Only this module uses FastAPI's `Dependant` and `get_flat_params`, which are not public. They let a route state its
roles and options once, in its signature, and have them checked before its body is read. The public way to a route's
options is the OpenAPI document, which is too slow to build in every helper, and omits the console and the roles.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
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
class Endpoint:
    """One method of one route, and how the gateway must treat its requests."""

    method: str
    path: str
    pattern: re.Pattern[str] | None = None
    roles: tuple[Role, ...] | None = None
    """Who may call it, beside admins. None if the gateway asks for no key."""
    options: Mapping[str, bool] | None = None
    """The query options, and whether each may be repeated. None if any query will do."""
    decides: bool = False
    """Whether it makes decisions. Those requests have a limit of their own, so that no others crowd them out."""
    waits: bool = False
    """Whether it may wait, for a job or a review."""
    is_health: bool = False
    is_console: bool = False
    takes_json: bool = False
    streams_body: bool = False
    """Whether the route reads its own body, which the gateway then leaves alone."""
    direct: DirectCall | None = None
    function: Any = None
    """The route's own function, which the gateway calls if the route is `direct`."""

    def check_query(self, query: bytes) -> None:
        """Refuse an unknown option, or one that is repeated but takes one value. FastAPI would ignore both."""
        if self.options is None:
            return
        seen = set()
        for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
            if name not in self.options:
                words = not_an_option(name, list(self.options))
                stop = "" if words.endswith("?") else "."
                raise Invalid("unknown_option", f"?{name[:100]} {words}{stop}", name[:100])
            if name in seen and not self.options[name]:
                raise Invalid("invalid_input", f"?{name} is given more than once. Give it one value.", name)
            seen.add(name)


UNMATCHED = Endpoint("other", "other", streams_body=True)
"""Static files and unknown addresses, under one name, so that clients cannot make new time series or log text."""


class Endpoints:
    """All of an application's endpoints, to be found by a request's method and path."""

    def __init__(self, app: FastAPI) -> None:
        self.all = [
            _endpoint(route, method)
            for route in iter_route_contexts(app.routes)
            if isinstance(route.original_route, APIRoute)
            for method in sorted(route.methods or ())
        ]
        # Scanning finds the route that FastAPI will, even if an earlier pattern covers a fixed path.
        self._fixed = {
            (endpoint.method, endpoint.path): self._scan(endpoint.method, endpoint.path) for endpoint in self.all
        }

    def find(self, method: str, path: str) -> Endpoint:
        """The endpoint that will answer, or `UNMATCHED`."""
        return self._fixed.get((method, path)) or self._scan(method, path)

    def _scan(self, method: str, path: str) -> Endpoint:
        return next((endpoint for endpoint in self._at(path) if endpoint.method == method), UNMATCHED)

    def _at(self, path: str) -> Iterator[Endpoint]:
        return (endpoint for endpoint in self.all if endpoint.pattern and endpoint.pattern.match(path))

    def methods_at(self, path: str) -> list[str]:
        """The methods that some route takes at this path."""
        return sorted({endpoint.method for endpoint in self._at(path)})


def _endpoint(route: Any, method: str) -> Endpoint:
    dependencies = list(_dependencies(route.dependant))
    is_console = route.endpoint.__module__.startswith("whytree.service.web.console")
    is_health = route.path in HEALTH_PATHS
    is_page = is_console or route.path in _DOCS_PATHS
    # Closed unless opened: a route that names no role is for admins. The console checks its own cookie.
    roles = next((call.roles for call in dependencies if isinstance(call, Allow)), ())
    options = None if is_page else _options(route.dependant)
    direct = next((call for call in dependencies if isinstance(call, DirectCall)), None)
    return Endpoint(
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
        streams_body=own_body_limit in dependencies or (method == "POST" and route.path in _UPLOAD_PATHS),
        direct=direct,
        function=route.endpoint,
    )


def _dependencies(dependant: Dependant) -> Iterator[object]:
    """Every dependency of a route, at any depth."""
    for dependency in dependant.dependencies:
        yield dependency.call
        yield from _dependencies(dependency)


def _options(dependant: Dependant) -> dict[str, bool]:
    """A route's query options, and whether each may be repeated."""
    return {
        option.validation_alias or option.alias: _is_sequence(option.field_info.annotation)
        for option in get_flat_params(dependant)
        if not isinstance(option.field_info, params.Path | params.Header | params.Cookie)
    }


def _is_sequence(annotation: Any) -> bool:
    return get_origin(annotation) in (list, tuple, set) or any(map(_is_sequence, get_args(annotation)))
