import random

import pytest

from whytree.core.schema.ages import age_sign
from whytree.core.schema.columns import Column
from whytree.core.schema.names import names_code, names_place
from whytree.core.schema.order import spelled_order

# A name, its categories from low to high, and any that stand outside the order.
ORDERED = [
    ("emp_length", "< 1 year|1 year|2 years|9 years|10+ years", "n/a"),
    ("fico", "655-659|660-664|700-704|1000-1004", ""),
    ("checking", "< 0 DM|1 - 200 DM|> 200 DM", "unknown|none"),
    ("checking", "<0|0<=X<200|>=200", "no checking"),
    ("savings", "... < 100 DM|100 <= ... < 500 DM|500 <= ... < 1000 DM|.. >= 1000 DM", "unknown/ no savings account"),
    ("employed_since", "unemployed|0 - 1 yrs|1 - 4 yrs|4 - 7 yrs|> 7 yrs", ""),
    ("status", "... < 0 DM|0<= ... < 200 DM|... >= 200 DM / salary for at least 1 year", "no checking account"),
    ("x", "18_24|25_34|65_plus", ""),
    ("x", "3 months or less|4 to 12 months|over a year", ""),
    ("x", "Short Term|Long Term", ""),
    ("x", "A1|A2|A3|B1|B2|B3|C1|C2|C3|D1|D2|D3", ""),
    ("term", "36 months|60 months|120 months", ""),
    ("dti", "<20%|20%-<30%|30%-<36%|36|37|49|50%-60%|>60%", "Exempt"),
    ("IncomeRange", "Not employed|$0|$1-24,999|$25,000-49,999|$100,000+", "Not displayed"),
    ("applicant_age", "<25|25-34|65-74|>74", "8888|9999"),
    ("tenure", "none|under 6 months|6 months - 1 year|18 months|2-5 years|5 years or more", ""),
    ("tenure", "0yrs 6mon|1yrs 2mon|1yrs 11mon|10yrs 0mon", ""),
    ("job", "UpTo1Year|UpTo2Years|UpTo5Years|MoreThan5Years", "Other|Retiree"),
    ("experience", "LessThan2Years|2To5Years|10To15Years|MoreThan25Years", ""),
    ("size", "<500|500-1k|10-20k|500k-1M|1.5M+", ""),
    ("Einkommen", "bis 500 €|501 bis 1.000 €|1.001 bis 2.500 €|über 2.500 €", "keine Angabe"),
    ("Zins", "unter 1,5 %|1,5 - 2,25 %|2,25 - 10 %|ab 10 %", ""),
    ("antigüedad", "menos de 1 año|de 1 a 3 años|entre 3 y 10 años|más de 10 años", "desconocido"),
    ("revenu", "moins de 900|900 à 1 500|10 000 et plus", ""),
    ("children", "no children|one|two|three or more", ""),
    ("dependents", "0|1|2|3+", ""),
    ("arrears", "Current|1-29 days|30-59 days|120+ days", ""),
    ("since_last_default", "<1 year|1-2 years|3+ years", "none|never"),
    ("band", "(-inf, -2.5]|(-2.5, 1.125]|(1.125, 4.0]|(4.0, inf]", ""),
    ("change", "< -10|-10 to -5|-5 to 0|0 to 5", ""),
    ("grade", "A|B|C|G", ""),
    ("sub_grade", "A1|A5|B1|B2|G5", ""),
    ("sp", "AAA|AA+|AA|AA-|A|BBB+|BBB-|BB|B|CCC|D", "NR"),
    ("rating", "Aaa|Aa1|A3|Baa1|Ba2|B1|Caa1|Ca|C", ""),
    ("ProsperRating (Alpha)", "AA|A|B|E|HR", "NC"),
    ("risk", "L|M|H", ""),
    ("x", "Very Low Risk|Low Risk|Medium Risk|High Risk", "Unknown"),
    ("x", "poor|fair|good|very good|excellent", ""),
    ("x", "bajo|medio|alto", ""),
    ("applicant_age_above_62", "No|Yes", "NA"),
    ("under_25", "yes|no", ""),
]
UNORDERED = [
    ("zip_code", "860xx|309xx|606xx"),
    ("checking", "A11|A12|A13|A14"),
    ("credit_rating", "A30|A31|A34"),
    ("product", "A|B|C"),
    ("branch", "A1|A2|B1|B2"),
    ("branch", "A1|A2|A3|B1|B2|B3|C1|C2|C3|D1|D2|D3"),
    ("x", "Branch 1|Branch 2|Branch 12"),
    ("x", "1|2|3"),
    ("x", "yes|no"),
    ("risk", "M|F"),
    ("x", "11|21|22|31-33|44-45|48-49"),
    ("postcode", "00-950|01-100|30-001"),
    ("x", "10-500|20-300|30-400"),
    ("education", "basic.4y|basic.6y|basic.9y|high.school|illiterate|university.degree"),
    ("x", "12 month lease|24 month loan|36 month card"),
    ("x", "Industry: type 1|Industry: type 2|Trade: type 3"),
    ("x", "high school|low income|medium"),
    ("x", "1D|2W|3M|4X|5Z"),
    ("x", "3 months|2 years|7"),
    ("blood", "A+|A-|B+|B-"),
    ("senior_lien", "yes|no"),
]


@pytest.mark.parametrize(("name", "ordered", "outside"), ORDERED)
def test_text_that_spells_an_order_has_it(name, ordered, outside):
    categories = [*ordered.split("|"), *filter(None, outside.split("|"))]
    random.Random(0).shuffle(categories)
    assert spelled_order(name, categories) == tuple(ordered.split("|"))


@pytest.mark.parametrize(("name", "categories"), UNORDERED)
def test_codes_and_kinds_have_no_order(name, categories):
    assert spelled_order(name, categories.split("|")) == ()


SIGNS = {
    1: "AGE age_years person_age co-applicant_age AgeAtApplication Alter edad_cliente Âge età leeftijd SeniorCitizen"
    " age_above_62 age>=65 days_since_birth",
    -1: "birth_year DAYS_BIRTH Geburtsjahr año_nacimiento age_under_25 is_young",
    0: "CLAGE age_of_oldest_trade OWN_CAR_AGE loan_age housing_median_age Fahrzeugalter average birth_month age_25_34"
    " senior_debt over_90 seniority tract_median_age_of_housing_units",
}


@pytest.mark.parametrize(("sign", "names"), SIGNS.items())
def test_only_the_applicants_own_age_has_a_sign(sign, names):
    assert {name: age_sign(Column(name)) for name in names.split()} == dict.fromkeys(names.split(), sign)


def test_values_settle_what_a_name_leaves_open():
    assert age_sign(Column("cb_age", low=18, high=80)) == 1
    assert age_sign(Column("cb_age", low=0, high=300)) == 0
    assert age_sign(Column("vehicle_age", low=18, high=80)) == 0
    assert age_sign(Column("DAYS_BIRTH", low=-25000, high=-7000)) == -1
    assert age_sign(Column("DAYS_BIRTH", low=7000, high=25000)) == 1
    assert age_sign(Column("fecha_de_nacimiento", "date")) == -1


def test_bands_of_age_go_by_the_order_that_they_were_given():
    bands = ("<25", "25-64", ">64")
    signs = [age_sign(Column("age", "categorical", bands, order=order)) for order in (bands, bands[::-1], ())]
    assert signs == [1, -1, 0]
    assert age_sign(Column("under_25", "categorical", ("no", "yes"), order=("yes", "no"))) == 1


def test_names_say_places_and_codes():
    names = ["addr_state", "PLZ", "código_postal", "NAICS", "loan_type", "FranchiseCode", "years_at_address", "income"]
    assert [name for name in names if names_place(name)] == names[:3]
    assert [name for name in [*names[3:], "product_count"] if names_code(name)] == names[3:6]
