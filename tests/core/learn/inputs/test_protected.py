import numpy as np
import pytest

from whytree.core.analysis.fairness.groups import group_anyhow
from whytree.core.learn.inputs.protected import categories_say_sex, determination
from whytree.core.schema.columns import Column
from whytree.core.schema.names import protected_attribute_in

SAID = {
    "sex": ["SEX", "applicant_sex", "CODE_GENDER", "co-applicant_sex", "isFemale"],
    "race": ["applicant_race-1", "derived_race", "APPLICANTRACE"],
    "ethnicity": ["derived_ethnicity"],
    "religion": ["Religion"],
    "marital status": ["MARRIAGE", "marital.status", "NAME_FAMILY_STATUS"],
    "national origin": ["native.country", "foreign_worker", "nationality"],
    "disability": ["has_disability"],
    None: ["average_balance", "trace_id", "grace_period", "essex_branch", "age", "origination_fee", "relationship"],
}


@pytest.mark.parametrize(("attribute", "names"), SAID.items())
def test_only_whole_words_of_a_name_say_an_attribute(attribute, names):
    assert {name: protected_attribute_in(name) for name in names} == dict.fromkeys(names, attribute)


def test_categories_can_say_sex():
    assert categories_say_sex(["female", "single male", "married male"]) and categories_say_sex(["F", "M", "U"])
    assert not categories_say_sex(["Husband", "Wife", "Own-child"]) and not categories_say_sex(list("ABFM"))


def strength(values, attribute, type="numeric"):
    return determination(Column("x", type), np.asarray(values, float), group_anyhow(Column("a"), attribute))


def test_determination_is_the_share_of_wrong_guesses_avoided():
    rng = np.random.default_rng(0)
    group = (rng.random(20_000) < 0.3).astype(float)
    noisy = np.where(rng.random(20_000) < 0.06, 1 - group, group)
    assert strength(noisy, group) == pytest.approx(1 - 0.06 / 0.3, abs=0.02)
    assert strength(np.where(group, np.nan, 1), group) == 1
    assert strength(group * 10 + rng.normal(size=20_000), group) > 0.97
    age = rng.integers(18, 90, 20_000).astype(float)
    assert strength(2020 - age, age) == 1


def test_many_categories_or_a_tiny_group_determine_nothing_by_chance():
    rng = np.random.default_rng(0)
    assert strength(rng.integers(0, 1500, 2000), rng.integers(0, 2, 2000).astype(float), "categorical") < 0.1
    assert strength(np.arange(2000) < 6, (np.arange(2000) < 6).astype(float)) == 0
