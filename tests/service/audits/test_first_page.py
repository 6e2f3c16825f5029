import re

import numpy as np
import pytest

from tests.client import train, upload
from tests.service.audits.test_audits import Parsed, audit, groups, report
from tests.synthetic import mortgage_file

BLACK = "Black or African American"
ATTRIBUTES = ["derived_race", "derived_ethnicity", "derived_sex", "tract_minority_population_percent"]


@pytest.fixture(scope="module")
def mortgages(api):
    frame = mortgage_file(4000)
    is_in_debt = frame.debt_to_income_ratio.isin(["43%-<50%", "50%-60%", ">60%"])
    frame["spouse_gender"] = np.where(is_in_debt & (frame.index % 2 == 0), "woman", "man")
    data = upload(api, frame.to_csv(index=False).encode())
    features = ["debt_to_income_ratio", "loan_to_value_ratio"]
    options = {"favorable": "originated", "features": features, "cutoff": 0.7, "params": {"max_depth": 3}}
    return train(api, data, "action_taken", **options), data


@pytest.fixture(scope="module")
def result(api, mortgages):
    version, data = mortgages
    protected = [name for name in version["protected"] if name != "spouse_gender"]
    return audit(api, version, dataset=data["id"], protected=protected)


def test_each_attribute_is_reported_once(result):
    singles = [each for each in result["attributes"] if len(each["columns"]) == 1]
    assert len(singles) == 13 and {each["same_as"] or each["name"] for each in singles} == set(ATTRIBUTES)
    about = [each["attribute"] for each in result["findings"]]
    assert sorted(name for name in about if " & " not in name) == sorted(ATTRIBUTES)
    assert result["verdicts"]["derived_race & derived_sex"] == "disparity" and "derived_race & derived_sex" not in about
    assert {name for pair in result["settings"]["intersections"] for name in pair} == set(ATTRIBUTES)
    assert result["findings"][0]["title"].startswith(f"By derived_race, “{BLACK}”")


def test_groups_that_name_nobody_come_last_and_are_no_reference(result):
    race = groups(result, "derived_race")
    assert list(race)[-3:] == ["Free Form Text Only", "Joint", "Race Not Available"]
    reference = next(group for group in race.values() if group["is_reference"])
    assert reference["group"] in ("White", "Asian")
    assert reference["favorable_rate"] < race["Race Not Available"]["favorable_rate"]


def test_the_first_page_is_short_and_says_what_to_do(api, result):
    page = report(api, result)
    first = Parsed(page[page.index("<main>") : page.index('<h2 id="findings">')]).text
    assert len(first.split()) < 350 and "Not Available" not in first
    assert BLACK in first and "Record why the business needs debt_to_income_ratio" in first
    assert len(re.findall("<caption>Decisions", page)) == len(ATTRIBUTES)


def test_a_disparity_that_only_a_second_column_shows_is_not_lost(api, mortgages):
    version, data = mortgages
    found = audit(api, version, dataset=data["id"], protected=["derived_sex", "spouse_gender"])
    assert found["verdicts"] == {"derived_sex": "no_disparity", "spouse_gender": "disparity"}
    assert [(each["code"], each["attribute"]) for each in found["findings"]] == [("disparity", "spouse_gender")]
    assert "There is a disparity in approvals by spouse_gender" in report(api, found)
