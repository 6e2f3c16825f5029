"""The OpenAPI document: FastAPI's, with what the gateway adds to every route."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from whytree.service.kit.http.heavy import hand_over
from whytree.service.web.gateway.endpoints import Endpoint, Endpoints
from whytree.service.web.gateway.responses import PROBLEM_JSON, ProblemDetails

DESCRIPTION = """\
Train a decision tree on an uploaded data set, and ask it for decisions that come with their path and their reasons.

The examples run against `whytree serve --demo`. Once a key exists, send it as `Authorization: Bearer KEY`.
"""

_PROBLEM = {PROBLEM_JSON: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
_ERRORS = {
    "4XX": {
        "description": "The request was refused. `detail` names the cause and says what to do.",
        "content": _PROBLEM,
    },
    "5XX": {"description": "The server could not do it. On a 503, try again after `Retry-After`.", "content": _PROBLEM},
}
_DEMO_PATH = {"name": "loans", "version": 1, "alias": "challenger", "node": 0}


def describe(app: FastAPI) -> dict[str, Any]:
    """The OpenAPI document, with the errors, the key and the roles that the gateway adds to each route."""
    hand_over("page")
    document = FastAPI.openapi(app)  # cached, and completed in place
    components = document["components"]
    if "securitySchemes" in components:
        return document
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    _restore_examples(app, components["schemas"])
    for schema in components["schemas"].values():
        # A generated client enforces a constant, and would fail on the day that a later format is stored.
        schema.get("properties", {}).get("format_version", {}).pop("const", None)
    for endpoint in Endpoints(app).all:
        if operation := document["paths"].get(endpoint.path, {}).get(endpoint.method.lower()):
            _complete(operation, endpoint)
    return document


def _complete(operation: dict[str, Any], endpoint: Endpoint) -> None:
    """Give one operation the gateway's errors in place of FastAPI's, its examples and its roles."""
    operation["responses"].pop("422", None)
    operation["responses"] = dict(sorted((_ERRORS | operation["responses"]).items()))
    for parameter in operation.get("parameters", ()):
        _prefill(parameter)
    if endpoint.roles is not None:
        roles = ["admin", *endpoint.roles]
        operation["security"] = [{"key": []}]
        operation["x-roles"] = roles
        operation["description"] = f"{operation.get('description', '')}\n\nRoles: {', '.join(roles)}.".strip()


def _restore_examples(app: FastAPI, schemas: dict[str, Any]) -> None:
    """Put back the nulls in the examples of request bodies, which stand for missing features. FastAPI drops them.

    No public interface leads from a route to the class of its body, so this reads `body_field`.
    """
    for route in iter_route_contexts(app.routes):
        if body := getattr(route, "body_field", None):
            shape = body.field_info.annotation
            extra = getattr(shape, "model_config", {}).get("json_schema_extra")
            if isinstance(extra, dict) and "examples" in extra:
                schemas[shape.__name__]["examples"] = extra["examples"]


def _prefill(parameter: dict[str, Any]) -> None:
    """Give a part of the path the example that Swagger UI fills in, which is not its schema's."""
    if parameter["in"] == "path":
        example = parameter["schema"].get("examples", [_DEMO_PATH.get(parameter["name"])])[0]
        if example is not None:
            parameter["example"] = example
