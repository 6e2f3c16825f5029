"""Many decisions at once, as `answers` makes each. What rows share is written once, and each row fills in its own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from operator import add, itemgetter
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.paths import Route, RoutedRows
from whytree.core.analysis.explain.results import Verdict
from whytree.core.schema.columns import Value
from whytree.service.answers.answer import Answer, Result, result_of, stored_result
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

Ids: TypeAlias = Sequence[str | None]
_Form: TypeAlias = tuple[bytes, itemgetter]
"""A route's steps with a blank for each value, and what picks those values from a row."""

FEWEST_ROWS = 64  # any fewer are quicker one by one

_LONGEST_KEPT = 4096  # bytes of a path; one that lists many categories is written again for each batch
_NO_IDS = b'{"decision_id":null,"applicant_id":null,"reference":null,'
_BODY = b'{"decision_id":%b,"applicant_id":%b,"reference":%b,%b,"parts":%b,"path":[%b]}'
_forms: WeakKeyDictionary[Route, _Form] = WeakKeyDictionary()


class Batch:
    def __init__(self, version: Version, rows: Sequence[Mapping[str, Any]]) -> None:
        reader = reader_of(version)
        self._columns = reader.read_all(rows)
        verdicts, groups, self._ways = version.explainer.decide_all(self._columns)
        unknown = reader.unknown_in_all(rows)
        kinds: dict[tuple[int, Any], int] = {}
        self._which = [kinds.setdefault(kind, len(kinds)) for kind in zip(groups, unknown, strict=True)]
        self._shared = [
            Answer(None, None, None, version, verdicts[group], [*verdicts[group].warnings, *more])
            for group, more in kinds
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        return self._by_row([answer.decided for answer in self._shared])

    def answers(self, ids: Ids, applicant_ids: Ids, references: Ids) -> list[Answer]:
        """They have no paths: only `bodies` writes those."""
        shared = self._by_row([answer[3:] for answer in self._shared])
        own = zip(ids, applicant_ids, references, strict=True)
        return list(map(partial(tuple.__new__, Answer), map(add, own, shared)))  # `Answer._make`, at half the cost

    def results(self, references: Ids) -> list[Result]:
        shared = [stored_result(result_of(answer.decided, answer.warnings, None)) for answer in self._shared]
        return [
            result if reference is None else result.with_reference(reference)
            for result, reference in zip(self._by_row(shared), references, strict=True)
        ]

    def bodies(self, ids: Ids, applicant_ids: Ids, references: Ids) -> Iterator[bytes]:
        """Each row's JSON, made only when it is asked for, since a path can be very long."""
        shared = self._by_row([orjson.dumps(answer.body())[len(_NO_IDS) : -1] for answer in self._shared])
        own = map(_each_as_json, (ids, applicant_ids, references))
        values = list(zip(*map(_each_as_json, self._columns), strict=True))
        by_tree = [_steps(way, values) for way in self._ways if way.routes[0].steps] or [iter([b""] * len(values))]
        paths = map(b",".join, zip(*by_tree, strict=True))
        return map(_BODY.__mod__, zip(*own, shared, self._parts(), paths, strict=True))

    def _by_row(self, shared: Sequence[Any]) -> list[Any]:
        return [shared[at] for at in self._which]

    def _parts(self) -> list[bytes]:
        if self._ways[0].routes[0].part is None:
            return [b"null"] * len(self._which)
        by_tree = (way.by_row([orjson.dumps(route.part) for route in way.routes]) for way in self._ways)
        return [b"[%b]" % b",".join(parts) for parts in zip(*by_tree, strict=True)]


def batch_of(version: Version, rows: Sequence[Mapping[str, Any]]) -> Batch | None:
    """None if a row cannot be decided. Deciding them one by one then finds the first such, and words its error."""
    try:
        return Batch(version, rows)
    except (KeyError, ValueError):
        return None


def _steps(way: RoutedRows, values: Sequence[Sequence[bytes]]) -> Iterator[bytes]:
    forms = map(cache(_form_of), way.by_row(way.routes))
    return (form % pick(row) for (form, pick), row in zip(forms, values, strict=True))


def _form_of(route: Route) -> _Form:
    if form := _forms.get(route):
        return form
    features, steps = zip(*route.steps, strict=True)
    # Within a text, a quotation mark is escaped, so only the steps' own fields can match.
    text = orjson.dumps(steps)[1:-1].replace(b"%", b"%%").replace(b'"value":null', b'"value":%b')
    form = text, itemgetter(*features)
    if len(text) <= _LONGEST_KEPT:
        _forms[route] = form
    return form


def _each_as_json(values: Sequence[Value]) -> list[bytes]:
    """One call writes them all, a value to a line. Within a text, a line break is escaped."""
    return orjson.dumps(values, option=orjson.OPT_INDENT_2)[len("[\n  ") : -len("\n]")].split(b",\n  ")
