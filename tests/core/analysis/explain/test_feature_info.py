import math

import pytest

from whytree.core.analysis.explain.feature_info import FeatureInfo, check_feature_info, permitted_range
from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Column

COLUMNS = [Column("income"), Column("age"), Column("home", "categorical", ("own", "rent")), Column("opened", "date")]
PROTECTED = ["age", "sex"]


@pytest.mark.parametrize(
    ("name", "info", "field", "words"),
    [
        ("incme", FeatureInfo(), "", "Did you mean 'income'"),
        ("income", FeatureInfo(label=" "), ".label", "blank"),
        ("income", FeatureInfo(min=5, max=1), ".min", "above its max"),
        ("income", FeatureInfo(mutable=False, direction="increasing"), ".direction", "mutable is false"),
        ("income", FeatureInfo(direction="sideways"), ".direction", '"increasing" or "decreasing"'),
        ("income", FeatureInfo(max=math.nan), ".max", "finite number"),
        ("income", FeatureInfo(max="2024-01-01"), ".max", "finite number"),
        ("age", FeatureInfo(min=18), ".min", "protected"),
        ("sex", FeatureInfo(min=18), ".min", "protected"),
        ("home", FeatureInfo(direction="increasing"), ".direction", "holds categories"),
        ("home", FeatureInfo(reason_high="Too grand"), ".reason_high", "needs an order"),
        ("home", FeatureInfo(order=["rent", "own"], direction="up", max=1), ".max", "holds categories"),
        ("income", FeatureInfo(reason_low=""), ".reason_low", "blank"),
        ("income", FeatureInfo(reason_high=" "), ".reason_high", "blank"),
        ("home", FeatureInfo(missing="\t"), ".missing", "blank"),
        ("opened", FeatureInfo(min=5), ".min", "must be a date"),
        ("opened", FeatureInfo(min="last week"), ".min", "must be a date"),
        ("opened", FeatureInfo(min="2024-01-01T00:00:00Z"), ".min", "no time zone"),
    ],
)
def test_a_contradiction_is_refused_by_name(name, info, field, words):
    with pytest.raises(InputError, match=words) as refusal:
        check_feature_info(COLUMNS, {name: info}, PROTECTED)
    assert refusal.value.field == f"feature_info.{name}{field}"


def test_limits_on_a_date_are_dates():
    info = {"opened": FeatureInfo(min="1970-01-03"), "sex": FeatureInfo(label="Sex", mutable=False)}
    check_feature_info(COLUMNS, info, PROTECTED)
    assert permitted_range(COLUMNS[3], info["opened"]) == (2, math.inf)


def test_ordered_categories_can_have_a_direction_and_wording_for_each_side():
    term = Column("term", "categorical", ("36 months", "60 months"))
    info = {
        "home": FeatureInfo(order=["rent", "own"], direction="increasing"),
        "term": FeatureInfo(direction="decreasing", reason_high="The term is too long"),
    }
    check_feature_info([*COLUMNS, term], info, PROTECTED)
