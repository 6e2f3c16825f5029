"""What was typed into a form, and what was wrong with it.

A field has the name that the API gives its option, such as `params.max_depth`. So a form becomes the API's own
request, and the API's own errors find their field.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

from fastapi import Depends, Request
from pydantic import ValidationError

from whytree.core.columns import label_key
from whytree.core.feedback import InputError
from whytree.service.errors import Problem
from whytree.service.validation import invalid

_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_JSON_BANDS = re.compile(r'"bands": \{".*": \[(.*)\]\}')


class Form:
    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.pairs = list(pairs)
        self.errors: dict[str, str] = {}
        self.status = 200
        self._values: dict[str, list[str]] = {}
        for name, value in self.pairs:
            self._values.setdefault(name, []).append(value)

    @classmethod
    def of_request(cls, request: Mapping[str, Any]) -> "Form":
        """The form that would give this API request."""
        return cls(pair for name, value in request.items() for pair in _flattened(name, value))

    def get(self, name: str, default: str = "") -> str:
        return self._values.get(name, [default])[-1]

    def all(self, name: str) -> list[str]:
        return [value for value in self._values.get(name, []) if value]

    def items(self, name: str) -> list[str]:
        """A list that was typed with commas between its items."""
        return [item.strip() for value in self.all(name) for item in value.split(",") if item.strip()]

    def filled(self, *names: str, under: str = "") -> dict[str, Any]:
        """Those of the fields that are not blank."""
        return {name: value for name in names if (value := self.get(under + name)).strip()}

    def bands(self, names: Iterable[str]) -> dict[str, list[Any]]:
        """By column, the edges typed into its `bands.` field: numbers, or else dates."""
        typed = {name: self.items(f"bands.{name}") for name in names}
        return {name: list(map(_edge, edges)) for name, edges in typed.items() if edges}

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A mistake made inside the block ends it, and is kept to be shown."""
        try:
            yield
        except ValidationError as refusal:
            for error in refusal.errors(include_input=False, include_url=False):
                problem = invalid([error])
                self.refuse(problem.field, problem.detail)
        except InputError as error:
            self.refuse(error.field, str(error))
        except Problem as problem:
            if problem.status == 500:
                raise
            self.refuse(problem.field, problem.detail, problem.status)

    def refuse(self, field: str | None, message: str, status: int = 422) -> None:
        message = _JSON_BANDS.sub(lambda example: example[1].replace('"', ""), message)  # as a form takes them
        self.errors.setdefault(re.sub(r"\[\d+\]$", "", field or ""), message)
        self.status = status

    def error(self, name: str) -> str | None:
        """The message to show beside a field, which need not begin with the field's name."""
        if (message := self.errors.get(name)) is None:
            return None
        rest = re.sub(rf"^{re.escape(name)}(\[\d+\])?(: | (?=must |is |may |names ))", "", message)
        return message if rest == message else rest[0].upper() + rest[1:]

    def id(self, name: str) -> str:
        return "field-" + quote(name, safe="", errors="replace").replace("%", "_")


def _edge(text: str) -> int | float | str:
    number = _NUMBER.fullmatch(text)
    return text if not number else float(text) if number[1] else int(text)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flattened(f"{name}.{key}", inner)
    elif isinstance(value, list) and name.startswith("bands."):
        yield name, ", ".join(map(str, value))
    elif isinstance(value, list):
        yield from ((name, label_key(item)) for item in value)
    elif value is not None:
        yield name, label_key(value)


async def _posted(request: Request) -> Form:
    return Form(parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True))


Posted = Annotated[Form, Depends(_posted)]
