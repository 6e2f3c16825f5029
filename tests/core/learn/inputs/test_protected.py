import numpy as np
import pytest

from whytree.core.analysis.fairness.groups import group_anyhow
from whytree.core.learn.inputs.protected import attribute_in_categories, categories_say_sex, determination
from whytree.core.schema.columns import Column
from whytree.core.schema.names import names_identifier, protected_attribute_in

SAID = {
    "sex": ["SEX", "applicant_sex", "CODE_GENDER", "co-applicant_sex", "isFemale", "género", "Geschlecht", "sexe"],
    "race": ["applicant_race-1", "derived_race", "APPLICANTRACE"],
    "ethnicity": ["derived_ethnicity"],
    "religion": ["Religion"],
    "marital status": ["MARRIAGE", "marital.status", "NAME_FAMILY_STATUS", "estado_civil", "Familienstand"],
    "national origin": ["native.country", "foreign_worker", "nationality", "Staatsangehörigkeit", "país de origen"],
    "disability": ["has_disability"],
    "a neighbourhood's makeup": ["tract_minority_population_percent", "pct_black", "p_black", "Ausländeranteil"],
    None: [
        *("average_balance", "trace_id", "grace_period", "essex_branch", "age", "origination_fee", "relationship"),
        *("SeniorCitizen", "black_list", "pct_white_collar", "minority_interest", "moneda_extranjera"),
    ],
}


@pytest.mark.parametrize(("attribute", "names"), SAID.items())
def test_only_whole_words_of_a_name_say_an_attribute(attribute, names):
    assert {name: protected_attribute_in(name) for name in names} == dict.fromkeys(names, attribute)


def test_categories_can_say_sex():
    assert categories_say_sex(["female", "single male", "married male"]) and categories_say_sex(["F", "M", "U"])
    assert not categories_say_sex(["Husband", "Wife", "Own-child"]) and not categories_say_sex(list("ABFM"))


@pytest.mark.parametrize(
    ("name", "categories", "attribute"),
    [
        ("x", "HOMBRE|MUJER", "sex"),
        ("x", "männlich|weiblich|divers", "sex"),
        ("x", "M|W", "sex"),
        ("pay_frequency", "M|W", None),
        ("x", "soltero|casado|viudo", "marital status"),
        ("x", "White|Black or African American|Race Not Available", "race"),
        ("x", "white|black|red", None),
        ("x", "katholisch|evangelisch|keine", "religion"),
    ],
)
def test_categories_say_an_attribute_in_other_languages(name, categories, attribute):
    assert attribute_in_categories(name, categories.split("|")) == attribute


def test_abbreviated_names_say_an_identifier():
    identifiers = ["LoanNr_ChkDgt", "acct_no", "CustNum", "SK_ID_CURR", "Kundennr", "NUM_CLIENTE", "loan #", "LOANID"]
    others = ["price_index", "num_accounts", "LOAN", "number_of_loans", "amount_paid", "no_of_dependents", "income"]
    assert [name for name in identifiers + others if names_identifier(name)] == identifiers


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
