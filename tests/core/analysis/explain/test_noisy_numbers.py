"""A spreadsheet's arithmetic leaves noise in a number's last digits, which an applicant should not have to read."""

import pytest

from tests.core.policy.test_rules import rule, under
from tests.core.random_models import stump
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.schema.columns import Column

NOISY = 17.299999999999997


def sentences(decider, value, wording=None):
    explained = Explainer(decider, wording=wording).explain([value])
    parts = (*explained.reasons, *explained.adverse_factors, *explained.counterfactuals)
    return " ".join([*(each.text for each in parts), *(each.message for each in explained.warnings)])


@pytest.mark.parametrize(("value", "shown"), [(NOISY, "17.3"), (0.1 + 0.2, "0.3"), (1 / 3, "0.3333333333333333")])
def test_noise_is_left_out_and_real_digits_are_kept(value, shown):
    said = sentences(stump(Column("rate"), 20.0), value)
    assert f"rate is {shown}, which is 20 or less" in said and f"too low ({shown})" in said


def test_the_digits_stay_where_they_decide():
    assert "rate is 17.300000000000004, which is more than 17.3" in sentences(
        stump(Column("rate"), 17.3), 17.300000000000004
    )
    referring = under(stump(Column("rate"), 5.0), rule("low", ("rate", "<", 17.3), action="refer"))
    assert f"review: rate is {NOISY}" in sentences(referring, NOISY)
    assert sentences(referring, 0.1 + 7.1).endswith("review: rate is 7.2")


def test_a_stored_version_keeps_its_words():
    assert f"rate is {NOISY}, which" in sentences(stump(Column("rate"), 20.0), NOISY, Wording(method=2))
