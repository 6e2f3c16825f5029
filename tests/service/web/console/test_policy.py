"""The Policy tab: what is typed is what decides, nothing typed is lost, and nothing goes live."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.client import new_name, ok, train
from tests.service.web.console.pages import Page, form_in, mistakes, send
from whytree.service.web.console.typed import cutoff_text, read_share

RULE = {
    "rules[0].name": "small",
    "rules[0].when[0].feature": "loan_amount",
    "rules[0].when[0].operand": "5,000",
}


@pytest.fixture(params=["loans", "loans-scorecard"])
def model(request, demo):
    """The name of a new model, whose first version is a copy of the demo's tree or scorecard."""
    name, exported = new_name(), demo.client.get(f"/models/{request.param}/versions/1/export").content
    ok(demo.client.post(f"/models/{name}/import", content=exported), 201)
    return name


def tab(name, number=1):
    return f"/console/models/{name}/versions/{number}/policy"


def saved(api, response):
    assert response.status_code == 303, mistakes(response)
    return ok(api.get(response.headers["location"].removeprefix("/console").partition("/compare")[0]))


@given(st.floats(0, 1), st.floats(0, 1))
def test_a_printed_cutoff_lies_between_the_same_two_probabilities(one, other):
    lower, cutoff = (min(one, other), max(one, other)) if one != other else (-1, one)
    assert lower < read_share(cutoff_text(cutoff, lower)) <= cutoff


@pytest.mark.parametrize("options", [{"params": {"max_depth": 4}}, {"family": "scorecard", "tune": {"max_splits": 6}}])
def test_a_cutoff_typed_as_the_table_prints_it_picks_that_row(demo, visitor, options):
    api, client = demo.client, visitor(demo)
    name = train(api, {"id": "demo-loans"}, "status", favorable="repaid", **options)["model"]
    blank = client.get(tab(name))
    rows = blank.text.split('aria-label="Cutoffs"')[1].split("</table>")[0].split("<tr>")[2:]
    lines = ok(api.get(f"/models/{name}/versions/1/cutoffs"))["items"]
    for row in rows[1 :: len(rows) // 4]:
        cells = re.findall(r'<td class="number[^"]*">([^<]*)</td>', row)
        *spellings, approved = cells[: 3 if "family" in options else 2]
        for typed in spellings:
            made = saved(api, send(client, blank, {"cutoff": typed}))
            in_force = next(line for line in lines if line["cutoff"] >= made["cutoff"])
            assert f"{in_force['approval_rate']:.1%}" == approved, typed


def test_a_save_says_so_and_sent_again_makes_no_second_version(demo, visitor, model):
    client = visitor(demo)
    blank = client.get(tab(model))
    typed = RULE | {"refer_from": "30%", "notice.closing": "Ask us.\r\nAny time.", "feature_info.home.label": "housing"}
    typed |= {"feature_info.income.reason_low": "Too little income", "feature_info.income.missing": "no income"}
    with ThreadPoolExecutor() as pool:
        first, again = pool.map(lambda each: send(each, blank, typed), [client, visitor(demo)])
    made = saved(demo.client, first)
    assert again.headers["location"] == first.headers["location"] == send(client, blank, typed).headers["location"]
    assert made["feature_info"]["income"].items() >= {"reason_low": "Too little income", "missing": "no income"}.items()
    assert made["refer_from"] == 0.3 and made["rules"][0]["when"][0]["operand"] == 5000
    assert "are saved as version 2. It decides nothing until" in Page(client.get(first.headers["location"])).text
    for number, change in enumerate([{"rules[0].when[0].operand": "6,000"}, {"feature_info.home.label": "house"}], 3):
        assert saved(demo.client, send(client, blank, typed | change))["version"] == number

    untouched = saved(demo.client, send(client, client.get(tab(model, 2)), {"notice.heading": "A lender"}))
    assert untouched["fingerprint"] == made["fingerprint"]


@pytest.mark.parametrize("button", [{"use.cutoff": "70%"}, {"use.refer_from": "40%"}, {"show": "profit"}])
def test_no_button_loses_what_was_typed_or_saves_it(demo, visitor, button):
    client, typed = visitor(demo), RULE | {"notice.closing": "Ask us.", "gain": "800", "loss": "3,000", "cutoff": "60%"}
    before = ok(demo.client.get("/models/loans"))["latest_version"]
    response = send(client, client.get(tab("loans")), typed | button)
    expected = typed | {name.removeprefix("use."): text for name, text in button.items() if name != "show"}
    assert expected.items() <= form_in(response, "cutoff")[2].items() and "most profit" in Page(response).text
    assert ok(demo.client.get("/models/loans"))["latest_version"] == before


@pytest.mark.parametrize("half", [{"operand": "700"}, {"operator": "is_missing"}])
def test_a_condition_with_no_column_is_a_mistake(demo, visitor, half):
    client, typed = visitor(demo), RULE | {f"rules[0].when[1].{part}": text for part, text in half.items()}
    shown = mistakes(send(client, client.get(tab("loans")), typed))
    assert list(shown) == ["rules[0].when[1].feature"] and shown["rules[0].when[1].feature"].startswith(
        "Choose a column"
    )


def test_no_form_but_the_comparison_replaces_production(demo, visitor, model):
    api, client, promote = demo.client, visitor(demo), {"promote": "true", "alias": "production"}
    assert send(client, client.get(tab(model)), RULE | promote).status_code == 303
    exported = api.get(f"/models/{model}/versions/2/export").content
    assert send(client, client.get("/console/import"), {"model": model} | promote, exported).status_code == 303
    training = {"model": model, "target": "status", "params.max_depth": "1"} | promote
    job = send(client, client.get("/console/datasets/demo-loans/train"), training).headers["location"]
    assert ok(api.get(job.removeprefix("/console"), params={"wait": 300}))["status"] == "succeeded"
    found = ok(api.get(f"/models/{model}"))
    assert found["latest_version"] == 4 and found["aliases"] == {"production": 1}
