"""The page of request fields, from the OpenAPI document."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from manual.reference.markdown import as_code, bullets, joined
from manual.reference.routes import operations

_INTRODUCTION = """\
These are the fields of each request's body, and the options of its address, with their defaults. A star marks a field
that must be sent. `VERSION` stands for `/models/{name}/versions/{version}`. A running server's `/docs` has each type
and range, and the fields of every answer."""
# api.md has these, which many routes share. A version's file and the inference protocol have pages of their own.
_CONVENTIONS = {"cursor", "wait"}
_PAGED_BY = "limit"
_ELSEWHERE = {"VersionFile"}


class Option(NamedTuple):
    """A field of a body, or an option in an address."""

    name: str
    schema: dict[str, Any]
    description: str
    required: bool


def page(document: dict[str, Any]) -> str:
    """Every request that takes something, and then each object that requests hold."""
    writer = _Writer(document["components"]["schemas"])
    routes_by_options: dict[str, tuple[list[str], list[Option]]] = {}
    for route, described in operations(document):
        options = [*writer.body(described), *_query(described)]
        if options and " /v2/" not in route:
            routes_by_options.setdefault(json.dumps(options), ([], options))[0].append(route)
    requests = [writer.section(", ".join(routes), options) for routes, options in routes_by_options.values()]
    return joined("# Requests", _INTRODUCTION, "## Routes", *requests, "## Objects", *writer.objects())


def _query(described: dict[str, Any]) -> Iterator[Option]:
    given = {each["name"]: each for each in described.get("parameters", []) if each["in"] == "query"}
    for name, each in given.items():
        if name not in _CONVENTIONS and not (name == _PAGED_BY and "cursor" in given):
            yield Option(f"?{name}", each["schema"], each.get("description", ""), each["required"])


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    """A field's schema and all those inside it, such as its alternatives and its items."""
    if isinstance(schema, dict):
        yield schema
        for key in ("anyOf", "oneOf", "items", "additionalProperties"):
            yield from _parts(schema.get(key))
    elif isinstance(schema, list):
        for each in schema:
            yield from _parts(each)


class _Writer:
    """Writes sections, and describes each field once, however many requests share it."""

    def __init__(self, schemas: dict[str, Any]) -> None:
        self._schemas = schemas
        self._objects: list[str] = []
        self._first_sections: dict[str, str] = {}

    def body(self, described: dict[str, Any]) -> list[Option]:
        """The fields of an operation's JSON body."""
        content = described.get("requestBody", {}).get("content", {}).get("application/json", {})
        name = content.get("schema", {}).get("$ref", "").rpartition("/")[2]
        return self._fields(name) if name and name not in _ELSEWHERE else []

    def section(self, title: str, options: list[Option]) -> str:
        """A heading, and its options."""
        lines: list[str] = []
        shared: dict[str, list[str]] = {}
        for option in options:
            line = self._line(option)
            first = self._first_sections.setdefault(line, title) if option.description else title
            if first == title:
                lines.append(line)
            else:
                shared.setdefault(first.partition(",")[0], []).append(option.name)
        lines += [f"{as_code(names)}: As in `{first}`." for first, names in shared.items()]
        return f"### {title}\n\n{bullets(lines)}"

    def objects(self) -> Iterator[str]:
        """A section for each object that has been named. Those that it names in turn join the list."""
        for name in self._objects:
            yield self.section(name, self._fields(name))

    def _fields(self, name: str) -> list[Option]:
        schema = self._schemas[name]
        required = schema.get("required", [])
        fields = [
            Option(field, each, each.get("description", ""), field in required)
            for field, each in schema["properties"].items()
        ]
        return sorted(fields, key=lambda field: not field.required)

    def _line(self, option: Option) -> str:
        notes = []
        for part in _parts(option.schema):
            name = part.get("$ref", "").rpartition("/")[2]
            target = self._schemas[name] if name else part
            if name and "properties" in target:
                notes.append(self._link(name))
            elif "enum" in target:
                notes.append(as_code(target["enum"]))
        default = option.schema.get("default")
        if default not in (None, [], {}, "") and not isinstance(default, dict):
            notes.append(f"default `{default if isinstance(default, str) else json.dumps(default)}`")
        star = r"\*" if option.required else ""
        brackets = f" ({'; '.join(dict.fromkeys(notes))})" if notes else ""
        meaning = f": {option.description}" if option.description else ""
        return f"`{option.name}`{star}{brackets}{meaning}"

    def _link(self, name: str) -> str:
        if name not in self._objects:
            self._objects.append(name)
        return f"[{name}](#{name.lower()})"
