"""What was typed into a form, and what was wrong with it.

A field has the name that the API gives its option, such as `params.max_depth`. So a form becomes the API's own
request, and the API's own errors find their field. A page calls `Form.submit`, which acts only if nothing is wrong, and
otherwise finds every mistake that it can.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Annotated, Any, TypeVar
from urllib.parse import parse_qsl, quote

from fastapi import Depends, Request
from markupsafe import Markup
from pydantic import ValidationError

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import label_key
from whytree.core.schema.reading import unpadded
from whytree.service.kit.errors import Problem
from whytree.service.kit.http.validation import invalid
from whytree.service.ledger.schemas import Period
from whytree.service.web.console.labels import reader_of_field
from whytree.service.web.console.messages import in_page_words

Asked = TypeVar("Asked")
Result = TypeVar("Result")

TEST_ROWS = "test"
DECISIONS = "decisions"
"""The choices of rows, beside a data set's ID, in the field that `fields.population` draws."""

_SHOWN_AT = {"decisions": "dataset"}  # an option that has no field of its own


class Form:
    """The fields that a browser sent, with the mistake in each.

    `errors` is keyed by field, and by "" for a mistake of the whole form. A page fills `labels` as it is drawn.
    """

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self.pairs = list(pairs)
        self.errors: dict[str, str] = {}
        self.labels: dict[str, str] = {}
        self.status = 200
        self._dropped = set[str]()  # the wrong fields that `submit` left out of this copy
        self._values: dict[str, list[str]] = {}
        for name, value in self.pairs:
            self._values.setdefault(name, []).append(value)

    @classmethod
    def of_request(cls, request: Mapping[str, Any]) -> "Form":
        """The form that would give this API request."""
        return cls(pair for name, value in request.items() for pair in _flattened(name, value))

    def fill(self, **fields: str) -> None:
        """Give these fields the text that the page should show in them."""
        self.pairs = [*(pair for pair in self.pairs if pair[0] not in fields), *fields.items()]
        self._values |= {name: [text] for name, text in fields.items()}

    # Reading what was typed

    def has(self, name: str) -> bool:
        """Whether the field was sent, even if blank."""
        return name in self._values

    def get(self, name: str, default: str = "") -> str:
        """A field's text. Of several with one name, the last."""
        return self._values.get(name, [default])[-1]

    def all(self, name: str) -> list[str]:
        """Every text under that name which is not empty, as ticked boxes send them."""
        return [value for value in self._values.get(name, []) if value]

    def filled(self, *names: str, under: str = "") -> dict[str, Any]:
        """The text of those fields that are not blank, without the padding that pasting brings."""
        return {name: value for name in names if (value := unpadded(self.get(under + name)))}

    def read(self, *names: str, under: str = "", reader: Callable[[str], Any] | None = None) -> dict[str, Any]:
        """The values of those fields that are not blank. One that cannot be read is refused, and left out.

        Each is read by `reader`, or else as `labels.py` says for its field.
        """
        values = {}
        for name, text in self.filled(*names, under=under).items():
            try:
                values[name] = (reader or reader_of_field(under + name))(text)
            except ValueError as error:
                self.refuse(under + name, str(error))
        return values

    def period(self, under: str = "") -> dict[str, Any]:
        """The fields `from` and `to`, less any that is wrong."""
        period = self.read("from", "to", under=under)
        try:
            Period.model_validate(period)
        except ValidationError:
            self.refuse(f"{under}to", "The period must start before it ends.")
            return {}
        return period

    def population(self) -> dict[str, Any]:
        """The options that choose a job's rows, from the fields that `fields.population` draws."""
        if "dataset" in self._dropped:  # the other fields mean something only beside it
            return {}
        rows = self.get("dataset")
        if rows in (DECISIONS, TEST_ROWS) and self.get("outcome_column"):
            self.refuse("outcome_column", "This is for a data set. Choose one, or leave this as it was.")
        if rows == DECISIONS:
            return {"decisions": self.period("decisions.")}
        for name in self.filled("decisions.from", "decisions.to"):
            self.refuse(name, "Dates apply to recorded decisions. Choose those, or clear this date.")
        if rows in ("", TEST_ROWS):
            return {}
        options = {"dataset": rows}
        if column := self.get("outcome_column"):
            options["outcome_column"] = column
        return options

    # Finding the mistakes

    def submit(
        self,
        read: Callable[["Form"], Asked],
        act: Callable[[Asked], Result],
        check: Callable[[Asked], object] | None = None,
        stand_ins: Mapping[str, str] | None = None,
    ) -> Result | None:
        """What `act` gives for the request that `read` makes of this form, or None if the form has a mistake.

        The API stops at the first mistake, so the form is then read again without each wrong field, to find the
        others. `check` refuses what `act` would, and changes nothing. `stand_ins` replace wrong fields that a request
        cannot do without.
        """
        with self.checking():
            request = read(self)
            if not self.errors:
                return act(request)
        self._find_other_mistakes(read, check, stand_ins or {})
        return None

    def _find_other_mistakes(
        self, read: Callable[["Form"], Asked], check: Callable[[Asked], object] | None, stand_ins: Mapping[str, str]
    ) -> None:
        """Read and check the form without its wrong fields, until that shows no more."""
        dropped: set[str] = set()
        wrong = set(self.errors)
        while wrong := wrong - dropped:
            dropped |= wrong
            replaced = {name: text for name, text in stand_ins.items() if name in dropped}
            rest = Form([*(pair for pair in self.pairs if pair[0] not in dropped), *replaced.items()])
            rest._dropped = dropped
            with rest.checking():
                request = read(rest)
                if check:
                    check(request)
            wrong = set(rest.errors)
            for field in wrong:
                message = rest.errors[field]
                if not _names_any(message, dropped - replaced.keys()) and message not in self.errors.values():
                    self.errors.setdefault(field, message)

    @contextmanager
    def checking(self, blame: str | None = None) -> Iterator[None]:
        """Keep the mistake that ends the block, as one of this form's.

        It belongs to the field `blame` if it names none, or one that was not sent.
        """

        def refuse(field: str | None, message: str, status: int = 422) -> None:
            is_sent = (field or "").partition("[")[0] in self._values
            self.refuse(field if is_sent or not blame else blame, message, status)

        try:
            yield
        except ValidationError as refusal:
            errors = refusal.errors(include_input=False, include_url=False)
            for field, alike in groupby(errors, lambda error: invalid([error]).field):
                refuse(field, invalid(list(alike)).detail)
        except InputError as error:
            refuse(error.field, str(error))
        except Problem as problem:
            if problem.status == 500:
                raise
            refuse(problem.field, problem.detail, problem.status)

    def refuse(self, field: str | None, message: str, status: int = 422) -> None:
        """Keep a mistake, unless its field has one already."""
        if f"{field}.operand" in self._values:  # a whole condition
            field = f"{field}.operand"
        field = re.sub(r"\[\d+\]$", "", field or "")
        field = _SHOWN_AT.get(field, field)
        # The API may blame a whole option, such as `monotonic`, where the form has a field for each column.
        if parts := [name for name, typed in self.pairs if typed and name.startswith(f"{field}.")]:
            field = next((name for name in parts if repr(name[len(field) + 1 :]) in message), parts[0])
        if field not in self._values and (whole := field.partition(".")[0]) in self._values:  # or the other way about
            field = whole
        self.errors.setdefault(field, message)
        self.status = status

    # Showing them

    def draw(self, name: str, label: str) -> str:
        """Note that the page has this field. A template calls it, so it gives an empty text."""
        self.labels[name] = label.partition("<code>")[0].striptags() if isinstance(label, Markup) else label
        return ""

    def error(self, name: str) -> str | None:
        """The field's mistake, in the words of the page that was drawn."""
        return in_page_words(self.errors[name], name, self.labels) if name in self.errors else None

    def id(self, name: str) -> str:
        """The HTML ID of a field's control."""
        return "field-" + quote(name, safe="", errors="replace").replace("%", "_")


def _names_any(message: str, dropped: set[str]) -> bool:
    """Whether a message speaks of a field that was dropped, and so is of no mistake that the user made.

    "Choose a favorable label too" is no news to someone who chose one, nor "widen `to`" to one whose date was wrong.
    """
    words = set(re.findall(r"\w+", message))
    return any(name in words or f"`{name.rpartition('.')[2]}`" in message for name in dropped)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """The fields that one option of a request fills, each with its text."""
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
