"""What an explanation is made of. Field names are the API's. Parts are shared between answers: do not alter them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from whytree.core.kit.feedback import Notice
from whytree.core.models.nodes import Slope
from whytree.core.policy.actions import Action
from whytree.core.policy.grades import Grade, TermValue
from whytree.core.schema.columns import Label, Value

Operand: TypeAlias = int | float | str | list[str] | list[int | float] | None
StepOperator: TypeAlias = Literal["<=", ">", "in", "is_missing", "is_present", "unseen"]
ConditionOperator: TypeAlias = Literal["<=", ">", "between", "in", "is_missing", "is_present"]
Effect: TypeAlias = Literal["hurt", "helped"]


@dataclass(frozen=True)
class Condition:
    """A test of one feature. `between`, in a rule, has the operand [low, high] and means low < value <= high.

    A row meets every condition of a `rule` if and only if it reaches the leaf.
    """

    feature: str
    operator: ConditionOperator
    operand: Operand
    includes_missing: bool = field(metadata={"description": "Whether a missing value meets the condition."})
    includes_unseen: bool = field(
        metadata={"description": "Whether a category that is nowhere in the training data meets it."}
    )
    text: str
    excluded_codes: list[int | float] = field(
        metadata={"description": "Special codes that fail the test, whatever the operator says."}
    )


# Steps and decisions are made afresh for every row, and a frozen dataclass takes four times as long to make.
@dataclass
class Step:
    """The test that `node` made, as a statement that is true of the applicant."""

    node: int
    feature: str
    value: Value = field(metadata={"description": "The applicant's value, with every digit."})
    operator: StepOperator = field(
        metadata={
            "description": "`unseen` means that training brought no such value to this node. At a node that sets "
            "special codes apart, a code is `in` and an amount `is_present`."
        }
    )
    operand: Operand = field(
        metadata={
            "description": "The exact threshold, as ISO text for a date; or every category or code that the node sent "
            "this way; or null."
        }
    )
    text: str = field(
        metadata={
            "description": "The test in words. A date with no time stands for its whole day, and a long list of "
            "categories is shortened."
        }
    )
    tree: int | None = field(metadata={"description": "In a scorecard, the tree that `node` is in."})


@dataclass
class ExplainedStep(Step):
    """A step, with the training figures of `next_node`, where it leads. Any other trees give their mean points.

    A tree that was imported with no rows has no `samples`, and the other figures only at its leaves.
    """

    next_node: int
    samples: int | None
    probabilities: dict[str, float] | None
    prediction: Label | None


@dataclass
class Reason:
    """One of a minimal set of features whose values fix the prediction.

    In a regression these are usually all the features on the path, with those of a linear leaf's equation. If every
    leaf has the same prediction, there are none.
    """

    feature: str
    effect: Effect | None = field(
        metadata={
            "description": "Whether its contribution raised or lowered the favorable probability. At zero, it goes "
            "with the decision. If every reason of a refusal helped on balance, the one whose steps "
            "lost most is `hurt`. Null with no favorable label."
        }
    )
    text: str = field(
        metadata={
            "description": "The lender's wording, if it hurt in a refusal and that wording fits. Otherwise a sentence "
            "around `fact`."
        }
    )
    code: str | None = field(metadata={"description": "The lender's `reason_code`, for a feature that hurt."})
    impact: float = field(metadata={"description": "The size of its contribution."})
    fact: str = field(
        metadata={
            "description": "The applicant's value, and the bounds on the path that moved the score as `effect` says."
        }
    )


@dataclass
class AdverseFactor:
    """A principal reason for an unfavorable decision."""

    feature: str = field(metadata={"description": "The first of `features`, which cost most."})
    code: str | None = field(metadata={"description": "The lender's `reason_code`."})
    text: str = field(metadata={"description": "The sentence for the applicant."})
    impact: float = field(
        metadata={
            "description": "What its features cost: favorable probability in a tree, and points short of those who "
            "just pass in a scorecard. A rule that declined has at least 1."
        }
    )
    features: list[str] = field(
        metadata={
            "description": "All that it speaks of. Several have one cause if they are missing, have like codes, form a "
            "series, or were given the same wording."
        }
    )


@dataclass
class Counterfactual:
    """One piece of advice: changes that would bring an approval."""

    changes: dict[str, Value] = field(
        metadata={"description": "The new values, of only those fields that a request sends."}
    )
    prediction: Label
    text: str
    leaf: int | None = field(metadata={"description": "The leaf that the changes reach. Null in a scorecard."})
    distance: float = field(
        metadata={
            "description": "The sum of the shares of people whom the changes pass. A change of the loan's amount or "
            "term counts for a quarter of its share, a change of unordered category as a third, and "
            "giving a missing value as 0.1 more than its distance from the median. In versions of "
            "releases 1 and 2, it is in standard deviations."
        }
    )
    score: int | None = field(metadata={"description": "In a scorecard, the score that the changes reach."})
    grade: str | None
    derived: dict[str, Value] = field(metadata={"description": "The new value of each derived field that they move."})


class Refusal(NamedTuple):
    """What is said of a refusal, and of no other decision."""

    adverse_factors: list[AdverseFactor]
    counterfactuals: list[Counterfactual]
    note: str | None  # why there are no counterfactuals


@dataclass
class HeldBack:
    """What kept an approved applicant from the next better grade, and the changes that would reach it."""

    next_grade: str
    next_terms: dict[str, TermValue]
    text: str
    factors: list[AdverseFactor]
    counterfactuals: list[Counterfactual]
    counterfactuals_note: str | None  # why there are none


@dataclass(frozen=True)
class Term:
    """A feature's part in an equation. A missing value counts as `when_missing`; a date, as days from 1970-01-01."""

    feature: str
    coefficient: float
    when_missing: float


@dataclass(frozen=True)
class Equation:
    """A linear leaf predicts `intercept` plus each coefficient times its feature's value."""

    intercept: float
    terms: list[Term]
    text: str


@dataclass(frozen=True)
class Part:
    """What one tree of a scorecard gave."""

    tree: int
    leaf: int
    points: int


class SegmentAnswer(NamedTuple):
    """What all the rows of one segment are told. With `slopes`, the prediction is only that at their center."""

    segment: int
    prediction: Label
    probabilities: dict[str, float] | None
    favorable: bool | None
    output: int  # the column of `Model.values` that an explanation follows
    slopes: list[Slope]
    leaf: int | None
    score: int | None
    grade: Grade | None  # the one that the score reaches


@dataclass
class Verdict:
    """What was decided, without the way there. The rows of a batch that are told the same share one."""

    prediction: Label
    probabilities: dict[str, float] | None
    favorable: bool | None  # whether the action is to approve; in formats 1 and 2, whether the score and rules pass
    leaf: int | None
    score: int | None
    needs_review: bool
    action: Action | None
    grade: str | None  # None for a decline
    terms: dict[str, TermValue] | None
    rules_hit: list[str]
    warnings: list[Notice]  # each calls for review


@dataclass
class Decided(Verdict):
    """A decision with its path, as `/predict` gives it."""

    derived: dict[str, Value]
    parts: list[Part] | None
    path: list[Step]


@dataclass
class Explained(Verdict):
    """A decision with its path and reasons, as `/explain` gives it.

    `baseline` and `contributions` sum to the score, the chance of `explained_class`, or the predicted number.
    """

    derived: dict[str, Value]
    parts: list[Part] | None
    path: list[ExplainedStep]
    relabelled: bool  # the leaf's stored decision is not the one that its probabilities give
    rule: list[Condition]
    adverse_factors: list[AdverseFactor]  # strongest first; empty unless the decision is unfavorable
    reasons: list[Reason]
    explained_class: Label | None  # the favorable class, or failing that the predicted one
    baseline: float | None  # None, with no contributions, in a tree that was imported with no rows
    contributions: dict[str, float]
    counterfactuals: list[Counterfactual]
    counterfactuals_note: str | None  # why there are none
    held_back: HeldBack | None  # only in an approval below the best grade
    equation: Equation | None
