"""What the log says was decided, and what came of it, as arrays. Nothing here decides again."""

import math
import struct
from functools import lru_cache

import numpy as np
import orjson

from whytree.core.analysis.fairness.reviews import Recorded
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.grades import GradedRows
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.policy.actions import ACTIONS
from whytree.core.policy.grades import NO_GRADE, Grade
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Label, label_key
from whytree.service.answers.results import recorded_action
from whytree.service.ledger.reading.logged import Decisions, FollowUps
from whytree.service.ledger.storage.integrity import decode_each
from whytree.service.populations.growing import GrowingMatrix

_COLUMNS = 8
_SEGMENT, _PREDICTION, _ACTION, _GRADE, _DAY, _MAKER, _REVIEW, _OUTCOME = range(_COLUMNS)
_ANSWER = struct.Struct("4d")  # the first four columns of one row
_TEXTS_REMEMBERED = 5000


class DecidedRows:
    """The answers of recorded decisions, with their reviews and outcomes. All were made by the decider's model."""

    def __init__(self, decider: Decider, expected: int) -> None:
        self._decider = decider
        self._cells = GrowingMatrix(_COLUMNS, expected)
        self._makers: dict[int, Decider] = {}
        self._classes = {label_key(label): at for at, label in enumerate(decider.classes)}
        self._grades: list[Grade] = []  # each that was given, once for each set of terms
        self._remembered_answer = lru_cache(_TEXTS_REMEMBERED)(self._answer)

    def add(self, part: Decisions) -> None:
        """Add some decisions. Their maker may have other grades than the decider."""
        self._makers[part.maker.number] = part.maker.decider
        results = list(map(_without_reference, part.results, part.references))
        answers = b"".join(decode_each(self._remembered_answer, results, part.ids))
        cells = np.full((len(results), _COLUMNS), math.nan, order="F")
        cells[:, :_DAY] = np.frombuffer(answers).reshape(-1, _DAY)
        moments = np.array(part.decided_at, "S26").astype("datetime64[us]")  # without the Z, which NumPy does not take
        cells[:, _DAY] = moments.astype(np.int64) / 1e6 / 86_400
        cells[:, _MAKER] = part.maker.number
        self._cells.add(cells)

    def follow_up(self, part: FollowUps) -> None:
        """Add reviews or outcomes to the decisions, which must all have been added."""
        column, decode = (_REVIEW, _is_favorable) if part.kind == "review" else (_OUTCOME, self._outcome)
        self._cells.column(column)[part.rows] = decode_each(lru_cache(decode), part.contents, part.ids)

    def _answer(self, text: str) -> bytes:
        result = orjson.loads(text)
        number = result["leaf"] if result.get("score") is None else result["score"]
        segment = self._decider.model.segment_numbered(number or 0)
        action = recorded_action(result)
        grade = None if result.get("grade") is None else Grade(result["grade"], terms=result.get("terms") or {})
        prediction = self._encoded(result["prediction"])
        return _ANSWER.pack(segment, prediction, 0 if action is None else ACTIONS.index(action), self._place_of(grade))

    def _outcome(self, text: str) -> float:
        return self._encoded(orjson.loads(text))

    def _encoded(self, label: Label | None) -> float:
        if label is None:
            return math.nan
        return self._classes[label_key(label)] if self._classes else float(label)

    def _place_of(self, grade: Grade | None) -> int:
        if grade is None:
            return NO_GRADE
        if grade not in self._grades:
            self._grades.append(grade)
        return self._grades.index(grade)

    def arrays(self, order: Ints) -> tuple[Observed, Floats, Ints]:
        """The decisions in `order`, with each one's time as an encoded date, and the number of its maker.

        It can be called only once.
        """
        decider = self._decider
        cells = self._cells.in_order(order)
        del self._cells  # this object's cache refers back to it, and would keep them until a collection
        segments = cells[:, _SEGMENT].astype(np.int32)
        predicted = cells[:, _PREDICTION].astype(np.int32 if decider.classes else np.float64)
        actions = recorded = graded = None
        if decider.favorable is not None:
            actions = cells[:, _ACTION].astype(np.int8)
            recorded = Recorded(actions, predicted == decider.favorable, cells[:, _REVIEW].copy())
            graded = self._graded(self._after_reviews(cells), recorded.final)
        y = cells[:, _OUTCOME].copy()
        observed = Observed(decider, segments, predicted, actions, y, recorded=recorded, graded=graded)
        return observed, cells[:, _DAY].copy(), cells[:, _MAKER].astype(np.int32)

    def _after_reviews(self, cells: Floats) -> Ints:
        """The place of the grade that each decision was given on the day, or on review."""
        places = cells[:, _GRADE].astype(np.intp)
        places[cells[:, _REVIEW] == 0] = NO_GRADE
        approved = np.flatnonzero(cells[:, _REVIEW] == 1)
        cases, case_by_row = np.unique(cells[approved][:, [_MAKER, _SEGMENT]], axis=0, return_inverse=True)
        grades = [self._makers[maker].grade_on_review(segment) for maker, segment in cases.astype(int).tolist()]
        places[approved] = np.array(list(map(self._place_of, grades)), np.intp)[case_by_row]
        return places

    def _graded(self, places: Ints, final_actions: Ints) -> GradedRows | None:
        """The rows by grade. Grades of one name count as one, with the terms that all their decisions shared."""
        given: dict[str, Grade] = {}
        used, first_rows = np.unique(places[places != NO_GRADE], return_index=True)
        for place in used[np.argsort(first_rows)]:
            grade = self._grades[place]
            known = given.setdefault(grade.name, grade)
            if known.terms != grade.terms:
                shared = {name: term for name, term in known.terms.items() if grade.terms.get(name) == term}
                given[grade.name] = Grade(grade.name, terms=shared)
        by_name = {grade.name: grade for grade in self._decider.grades} | given
        if not by_name:
            return None
        positions = np.full(len(places), NO_GRADE, np.intp)
        for place in used:
            positions[places == place] = list(by_name).index(self._grades[place].name)
        return GradedRows(tuple(by_name.values()), positions, final_actions)


def _without_reference(result: str, reference: str | None) -> str:
    """A stored result less the one field that is a decision's own, so that equal answers have equal texts."""
    if reference is None:
        return result
    rest = result.removesuffix(f',"reference":"{reference}"}}')
    return result if len(rest) == len(result) else rest + "}"


def _is_favorable(review: str) -> float:
    return float(orjson.loads(review)["favorable"])
