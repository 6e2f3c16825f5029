"""Deciding on many applicants at once. Each gets the answer that a single request would."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

from whytree.core.analysis.explain.results import Verdict
from whytree.service.answers.answer import Answer
from whytree.service.answers.fields import Fields
from whytree.service.answers.route_texts import RouteText, parts_json, path_json, route_texts
from whytree.service.answers.stored import StoredResult, result_of, stored_result
from whytree.service.answers.templates import GAP, each_as_json, template_of
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

Ids: TypeAlias = Sequence[str | None]

FEWEST_ROWS = 64  # any fewer are quicker one by one


class Batch:
    """The decisions on many rows. Rows with the same verdict and warnings form a group, which is answered once."""

    def __init__(self, version: Version, rows: Sequence[Mapping[str, Any]]) -> None:
        reader = reader_of(version)
        self._columns = reader.read_all(rows)
        self._version = version
        verdicts, verdict_by_row, self._routes_by_tree = version.explainer.decide_all(self._columns)
        unknown_by_row = reader.unknown_in_all(rows)  # the warnings about features that the version does not know
        groups: dict[tuple[int, Any], int] = {}
        self._group_by_row = [
            groups.setdefault(key, len(groups)) for key in zip(verdict_by_row, unknown_by_row, strict=True)
        ]
        self._group_answers = [
            Answer(None, None, None, version, verdicts[at], [*verdicts[at].warnings, *unknown], None)
            for at, unknown in groups
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        """Each row's verdict."""
        return self._by_row([answer.decided for answer in self._group_answers])

    def answers(self, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> list[Answer]:
        """Each row's answer, without its path: only `bodies` writes those."""
        shared = self._by_row(
            [(answer.version, answer.decided, answer.warnings, None) for answer in self._group_answers]
        )
        ids = zip(decision_ids, applicant_ids, references, strict=True)
        # As `Answer._make`, at half the cost.
        return [tuple.__new__(Answer, own + common) for own, common in zip(ids, shared, strict=True)]

    def results(self, references: Ids) -> list[StoredResult]:
        """What the log keeps of each row."""
        fields = [result_of(answer.decided, answer.warnings, None) for answer in self._group_answers]
        unreferenced = list(map(stored_result, fields))
        return [
            # The reference goes last, where `result_of` puts it.
            unreferenced[group] if reference is None else stored_result({**fields[group], "reference": reference})
            for group, reference in zip(self._group_by_row, references, strict=True)
        ]

    def bodies(self, fields: Fields, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> Iterator[bytes]:
        """Some fields of each row's answer as JSON, made only when it is asked for, since a path can be very long.

        Each group's answer is written once, with gaps for the fields that are a row's own.
        """
        own: dict[str, Callable[[], Iterable[bytes]]] = {
            "decision_id": lambda: each_as_json(decision_ids),
            "applicant_id": lambda: each_as_json(applicant_ids),
            "reference": lambda: each_as_json(references),
            "derived": self._derived_json,
            "parts": lambda: map(parts_json, self._texts_by_row()),
            "path": lambda: map(path_json, self._texts_by_row(), zip(*self._values_json, strict=True)),
        }
        heads = (answer.head() for answer in self._group_answers)
        templates = [template_of({name: GAP if name in own else head[name] for name in fields}) for head in heads]
        return map(
            bytes.__mod__, self._by_row(templates), zip(*(own[name]() for name in fields if name in own), strict=True)
        )

    @cached_property
    def _values_json(self) -> list[list[bytes]]:
        return list(map(each_as_json, self._columns))

    def _derived_json(self) -> Iterable[bytes]:
        by_name = self._version.decider.derivation.by_name(range(len(self._columns)))
        template = template_of(dict.fromkeys(by_name, GAP))
        if not by_name:
            return repeat(template, len(self._group_by_row))
        return map(template.__mod__, zip(*(each_as_json(self._columns[at]) for at in by_name.values()), strict=True))

    def _texts_by_row(self) -> Iterator[tuple[RouteText, ...]]:
        """Each row's route through each tree. A long one is written only when a row needs it."""
        write = route_texts(self._version).plain
        return zip(*(map(write, tree.by_row(tree.routes)) for tree in self._routes_by_tree), strict=True)

    def _by_row(self, by_group: Sequence[Any]) -> list[Any]:
        return list(map(by_group.__getitem__, self._group_by_row))


def batch_of(version: Version, rows: Sequence[Mapping[str, Any]]) -> Batch | None:
    """Decide on all the rows, or give None if one is bad. Deciding one by one then finds it, and words its error."""
    try:
        return Batch(version, rows)
    except (KeyError, ValueError):
        return None
