"""What kept an approved applicant from a better grade: the explanation of a refusal, with that grade as the cutoff."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeAlias

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.earlier.refusals import EarlierRefusals
from whytree.core.analysis.explain.effects import Case
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.refusals import Refusals
from whytree.core.analysis.explain.results import HeldBack
from whytree.core.policy.grades import Grade
from whytree.core.policy.policy import Decider

MakeRefusals: TypeAlias = Callable[[Decider, Phrases, Guidance], Refusals | EarlierRefusals]


class BetterGrades:
    """Explains one version's approvals that fall short of its best grade."""

    def __init__(self, decider: Decider, phrases: Phrases, guidance: Guidance, make_refusals: MakeRefusals) -> None:
        wording = phrases.wording
        self._decider = decider
        self._guidance = guidance
        self._make_refusals = make_refusals
        self._phrases = phrases.with_wording(
            replace(
                wording,
                counterfactual=wording.better_grade,
                no_counterfactual=wording.no_better_grade,
                no_advice=wording.no_grade_advice,
            )
        )
        self._refusals = cache(self._refusals_under)

    def explain(self, case: Case) -> HeldBack | None:
        """What held an approved applicant back, or None if the model gives nobody a better grade."""
        decider = self._decider
        position = decider.next_grade(case.answer.segment)
        if position is None:
            return None
        grade = decider.grades[position]
        refusal = self._refusals(position).explain(case._replace(answer=case.answer._replace(favorable=False)))
        return HeldBack(grade.name, grade.terms, self._text(grade, case), *refusal)

    def _text(self, grade: Grade, case: Case) -> str:
        phrases = self._phrases
        if case.answer.score is None or grade.from_score is None:
            return phrases.wording.short_of_grade.format(grade=grade.name)
        score = phrases.number(case.answer.score, grouped=False)
        needed = phrases.number(grade.from_score, grouped=False)
        return phrases.wording.points_short_of_grade.format(grade=grade.name, score=score, needed=needed)

    def _refusals_under(self, position: int) -> Refusals | EarlierRefusals:
        just_reaching = self._guidance.just_reaching.get(self._decider.grades[position].name, {})
        guidance = replace(self._guidance, just_passing=just_reaching)
        return self._make_refusals(self._decider.requiring(position), self._phrases, guidance)
