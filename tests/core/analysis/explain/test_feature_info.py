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
