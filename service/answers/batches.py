"""Deciding on many applicants at once. Each gets the answer that a single request would."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

from whytree.core.analysis.explain.results import Verdict
from whytree.service.answers.answer import Answer
from whytree.service.answers.fields import OWN_FIELDS, WHOLE_DECISION, Fields
from whytree.service.answers.results import StoredResult
from whytree.service.answers.templates import each_as_json
from whytree.service.answers.texts import RouteText, VerdictText, parts_json, path_json, texts_of
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

Ids: TypeAlias = Sequence[str | None]

FEWEST_ROWS = 64  # any fewer are quicker one by one


class Batch:
    """The decisions on many rows. Rows with the same verdict and warnings form a group, which is answered once."""

    def __init__(self, version: Version, rows: Sequence[Mapping[str, Any]]) -> None:
        reader = reader_of(version)
        self._version = version
        self._texts = texts_of(version)
        self._columns = reader.read_all(rows)
        verdicts, self._group_by_row, self._routes_by_tree = version.explainer.decide_all(self._columns)
        self._groups = [(verdict, verdict.warnings) for verdict in verdicts]
        if unknown_by_row := reader.unknown_in_all(rows):  # their warnings split the groups further
            groups: dict[tuple[int, Any], int] = {}
            keys = zip(self._group_by_row, unknown_by_row, strict=True)
            self._group_by_row = [groups.setdefault(key, len(groups)) for key in keys]
            self._groups = [(verdicts[at], [*verdicts[at].warnings, *unknown]) for at, unknown in groups]

    @property
    def verdicts(self) -> list[Verdict]:
        """Each row's verdict."""
        return self._by_row([verdict for verdict, _ in self._groups])

    def answers(self, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> list[Answer]:
        """Each row's answer, without its path: only `bodies` writes those."""
        shared = self._by_row([(self._version, *group, None) for group in self._groups])
        ids = zip(decision_ids, applicant_ids, references, strict=True)
        # As `Answer._make`, at half the cost.
        return [tuple.__new__(Answer, own + common) for own, common in zip(ids, shared, strict=True)]

    def results(self, references: Ids) -> list[StoredResult]:
        """What the log keeps of each row."""
        results = self._by_row([text.result for text in self._shared(WHOLE_DECISION)])
        return list(map(StoredResult.with_reference, results, references)) if any(references) else results

    def bodies(self, fields: Fields, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> Iterator[bytes]:
        """Some fields of each row's answer as JSON, made only when it is asked for, since a path can be very long."""
        own: dict[str, Callable[[], Iterable[bytes]]] = {
            "decision_id": lambda: each_as_json(decision_ids),
            "applicant_id": lambda: each_as_json(applicant_ids),
            "reference": lambda: each_as_json(references),
            "derived": self._derived_json,
            "parts": lambda: map(parts_json, self._routes_by_row()),
            "path": lambda: map(path_json, self._routes_by_row(), zip(*map(each_as_json, self._columns), strict=True)),
        }
        templates = self._by_row([text.answer for text in self._shared(fields)])
        gaps = zip(*(own[name]() for name in OWN_FIELDS if name in fields.names), strict=True)
        return map(bytes.__mod__, templates, gaps)

    def _shared(self, fields: Fields) -> list[VerdictText]:
        return [self._texts.of_verdict(verdict, warnings, fields) for verdict, warnings in self._groups]

    def _derived_json(self) -> Iterable[bytes]:
        template = self._texts.derived
        if not (features := self._texts.derived_features):
            return repeat(template, len(self._group_by_row))
        return map(template.__mod__, zip(*(each_as_json(self._columns[at]) for at in features), strict=True))

    def _routes_by_row(self) -> Iterator[tuple[RouteText, ...]]:
        """Each row's route through each tree. A long one is written only when a row needs it."""
        return zip(*(map(self._texts.plain, tree.by_row(tree.routes)) for tree in self._routes_by_tree), strict=True)

    def _by_row(self, by_group: Sequence[Any]) -> list[Any]:
        return list(map(by_group.__getitem__, self._group_by_row))


def batch_of(version: Version, rows: Sequence[Mapping[str, Any]]) -> Batch | None:
    """Decide on all the rows, or give None if one is bad. Deciding one by one then finds it, and words its error."""
    try:
        return Batch(version, rows)
    except (KeyError, ValueError):
        return None
