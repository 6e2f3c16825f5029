"""Deciding on many applicants at once. Each gets the answer that a single request would."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import orjson

from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import Verdict
from whytree.service.answers.answer import Answer
from whytree.service.answers.stored import StoredResult, result_of, stored_result
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

Ids: TypeAlias = Sequence[str | None]

FEWEST_ROWS = 64  # any fewer are quicker one by one


class Batch:
    """The decisions on many rows. Rows with the same verdict and warnings form a group, which is answered once."""

    def __init__(self, version: Version, rows: Sequence[Mapping[str, Any]]) -> None:
        reader = reader_of(version)
        self._columns = reader.read_all(rows)
        self._derived = version.decider.derivation.by_name
        verdicts, verdict_by_row, self._routes_by_tree = version.explainer.decide_all(self._columns)
        unknown_by_row = reader.unknown_in_all(rows)  # the warnings about features that the version does not know
        groups: dict[tuple[int, Any], int] = {}
        self._group_by_row = [
            groups.setdefault(key, len(groups)) for key in zip(verdict_by_row, unknown_by_row, strict=True)
        ]
        self._group_answers = [
            Answer(None, None, None, version, verdicts[at], [*verdicts[at].warnings, *unknown])
            for at, unknown in groups
        ]

    @property
    def verdicts(self) -> list[Verdict]:
        """Each row's verdict."""
        return self._by_row([answer.decided for answer in self._group_answers])

    def answers(self, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> list[Answer]:
        """Each row's answer, without its path: only `bodies` writes those."""
        shared = self._by_row([(answer.version, answer.decided, answer.warnings) for answer in self._group_answers])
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

    def bodies(self, decision_ids: Ids, applicant_ids: Ids, references: Ids) -> Iterator[bytes]:
        """Each row's JSON, made only when it is asked for, since a path can be very long.

        Rows share the dictionaries of their group and of their routes. Each row fills in its own fields, and is
        written out before the next does, which is up to a quarter quicker than new dictionaries for every row.
        """
        bodies = self._by_row([answer.body() for answer in self._group_answers])
        by_tree = (tree.by_row(list(map(_route_fields, tree.routes))) for tree in self._routes_by_tree)
        routes_by_row = zip(*by_tree, strict=True)
        values_by_row = zip(*self._columns, strict=True)
        rows = zip(bodies, decision_ids, applicant_ids, references, routes_by_row, values_by_row, strict=True)
        for body, decision_id, applicant_id, reference, routes, values in rows:
            parts = []
            path = []
            for part, steps in routes:
                if part is not None:
                    parts.append(part)
                for feature, step in steps:
                    step["value"] = values[feature]
                    path.append(step)
            body["decision_id"] = decision_id
            body["applicant_id"] = applicant_id
            body["reference"] = reference
            body["derived"] = self._derived(values)
            body["parts"] = parts or None
            body["path"] = path
            yield orjson.dumps(body)

    def _by_row(self, by_group: Sequence[Any]) -> list[Any]:
        return [by_group[group] for group in self._group_by_row]


def batch_of(version: Version, rows: Sequence[Mapping[str, Any]]) -> Batch | None:
    """Decide on all the rows, or give None if one is bad. Deciding one by one then finds it, and words its error."""
    try:
        return Batch(version, rows)
    except (KeyError, ValueError):
        return None


def _route_fields(route: Route) -> tuple[orjson.Fragment | None, list[tuple[int, dict[str, Any]]]]:
    """A route's points as JSON, if it is in a scorecard, and each step's feature with a copy of the step's fields."""
    part = None if route.part is None else orjson.Fragment(orjson.dumps(route.part))
    return part, [(feature, vars(step).copy()) for feature, step in route.steps]
