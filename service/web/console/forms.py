"""What was typed into a form, and what was wrong with it.

A field has the name that the API gives its option, such as `params.max_depth`. So a form becomes the API's own
request, and the API's own errors find their field.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

from fastapi import Depends, Request
from pydantic import ValidationError

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import label_key, plain_number
from whytree.core.schema.numbers import parse_number
from whytree.core.schema.reading import unpadded
from whytree.service.kit.errors import Invalid, Problem
from whytree.service.kit.http.validation import invalid
from whytree.service.web.console.labels import reworded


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

    def filled(self, *names: str, under: str = "") -> dict[str, Any]:
        """Those of the fields that are not blank, without the padding that pasting brings."""
        return {name: value for name in names if (value := unpadded(self.get(under + name)))}

    def bands(self, names: Iterable[str]) -> dict[str, list[Any]]:
        """By column, the edges typed into its `bands.` field: numbers, or else dates."""
        return {name: _edges(typed, f"bands.{name}") for name, typed in self.filled(*names, under="bands.").items()}

    def population(self) -> dict[str, Any]:
        """The options that choose a job's rows, from the fields that `fields.population` draws."""
        period = self.filled("from", "to", under="decisions.")
        if self.get("dataset") == "decisions":
            return {"decisions": period}
        if period:
            detail = "Dates apply to recorded decisions. Choose those, or clear the dates."
            raise Invalid("two_populations", detail, "dataset")
        return self.filled("dataset")

    @contextmanager
    def checking(self) -> Iterator[None]:
        """A mistake made inside the block ends it, and is kept to be shown."""
        try:
            yield
        except ValidationError as refusal:
            errors = refusal.errors(include_input=False, include_url=False)
            for field, alike in groupby(errors, lambda error: invalid([error]).field):
                self.refuse(field, invalid(list(alike)).detail)
        except InputError as error:
            self.refuse(error.field, str(error))
        except Problem as problem:
            if problem.status == 500:
                raise
            self.refuse(problem.field, problem.detail, problem.status)

    def check_the_rest(self, check: Callable[["Form"], object], **stand_ins: str) -> None:
        """The API's checks stop at a mistake, so run them again without each field that has one.

        `stand_ins` replace fields that cannot be left out.
        """
        dropped, wrong = set[str](), set(self.errors)
        while wrong := (wrong & self._values.keys()) - dropped:
            dropped |= wrong
            rest = Form([*stand_ins.items(), *(pair for pair in self.pairs if pair[0] not in dropped)])
            with rest.checking():
                check(rest)
            wrong = set(rest.errors)
            for field in wrong & self._values.keys():
                # "Choose a favorable label too" would be no mistake of the user's, who chose one that was dropped.
                if not (dropped - stand_ins.keys()) & set(re.findall(r"\w+", rest.errors[field])):
                    self.errors.setdefault(field, rest.errors[field])

    def refuse(self, field: str | None, message: str, status: int = 422) -> None:
        field = re.sub(r"\[\d+\]$", "", field or "")
        # The API may blame a whole option, such as `monotonic`, where the form has a field for each column.
        if parts := [name for name, typed in self.pairs if typed and name.startswith(f"{field}.")]:
            field = next((name for name in parts if repr(name[len(field) + 1 :]) in message), parts[0])
        if field not in self._values and (whole := field.partition(".")[0]) in self._values:  # or the other way about
            field = whole
        self.errors.setdefault(field, reworded(message))
        self.status = status

    def error(self, name: str) -> str | None:
        """The message to show beside a field, which need not begin with the field's name."""
        if (message := self.errors.get(name)) is None:
            return None
        own = f"{re.escape(name)}|{re.escape(name.rpartition('.')[2])}"
        rest = re.sub(rf"^(?:{own})(\[\d+\])?(: | (?=must |is |may |names ))", "", message)
        return message if rest == message else rest[0].upper() + rest[1:]

    def id(self, name: str) -> str:
        return "field-" + quote(name, safe="", errors="replace").replace("%", "_")


def _edges(typed: str, field: str) -> list[int | float | str]:
    """A comma and a space part two edges. A bare comma does too, unless it may be the one in 25,000."""
    parts = re.split(r",\s+", typed)
    if len(parts) == 1 and (number := parse_number(typed, ".")) and number.grouped:
        detail = f"Is that one edge or several? Type {plain_number(number.value)} or {typed.replace(',', ', ')}."
        raise Invalid("ambiguous_number", detail, field)
    edges = [edge for part in parts for edge in ([part] if parse_number(part, ".") else part.split(",")) if edge]
    return [plain_number(number.value) if (number := parse_number(edge, ".")) else edge for edge in edges]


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
