"""Telling where a lender's `reason` would be untrue, since the model does not go the way that the lender expects."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import Column
from whytree.core.schema.expectations import expected_sign
from whytree.core.schema.names import says
from whytree.core.schema.spelling import spelled_out

_TOO_HIGH = r"(too|is|are) (high|many|much|large|big|long|great)|^(high|many|large)|excessive|exceeds?|zu (hoch|viele?)"
_TOO_LOW = (
    r"(too|is|are) (low|few|little|small|short)|^(low|few|short|limited)|insufficient|not enough|lack of"
    r"|zu (niedrig|gering|wenige?|kurz)|insuficientes?"
)


def misworded(
    columns: Sequence[Column], signs: Mapping[str, int], feature_info: Mapping[str, FeatureInfo], given: Collection[str]
) -> list[str]:
    """The features whose `reason` faults one side, where the model may fault the other.

    `given` names those whose direction is the lender's own, and so needs no second guess.
    """
    found = []
    for column in columns:
        info = feature_info.get(column.name, FeatureInfo())
        if not info.reason or not column.is_ordered or info.direction or column.name in given:
            continue
        sign = signs.get(column.name, 0)
        usual = expected_sign(column.name)
        # The words may be about something else: too many late payments make the months since the last one few.
        if sign and (sign == usual or says(spelled_out(column.name), "since")):
            continue
        expected = says(info.reason, _TOO_LOW) - says(info.reason, _TOO_HIGH) or usual
        if expected not in (0, sign):
            found.append(column.name)
    return found


def unused_reasons(decider: Decider, guidance: Guidance, feature_info: Mapping[str, FeatureInfo]) -> Iterator[Notice]:
    """A warning for each feature in the model whose `reason` no applicant will be given, and that has no other."""
    for feature in decider.model.used_features if decider.favorable is not None else ():
        column = decider.columns[feature]
        name = column.name
        info = feature_info.get(name, FeatureInfo())
        if not info.reason or info.reason_low or info.reason_high:
            continue
        sign = guidance.signs.get(name, 0)
        is_amount = column.type != "categorical" and guidance.words[name].kind not in ("flag", "group")
        if name in guidance.misworded or (is_amount and not sign):
            why = f"{'more' if sign > 0 else 'less'} of it scores better" if sign else "it has no direction"
            message = (
                f"The reason for {name!r} is not used, since {why} and the words could be untrue. Give reason_low and"
                " reason_high, or give it a direction in monotonic."
            )
            yield Notice("reason_unused", message, name)
