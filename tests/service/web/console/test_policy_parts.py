"""Inputs, formulas, rules and grades in the console: typed, kept, shown, tried, and carried into a new training."""

import re

import pytest

from tests.client import new_name, ok, train
from tests.service.web.console.pages import Forms, Page, crawl, form_in, mistakes, send
from tests.service.web.console.test_every_form import APPLICANT
from tests.service.web.console.test_policy import saved, tab
from whytree.service.web.console.policy_form.terms import read_term, term_as_typed

PARTS = ("inputs", "derived", "rules", "grades", "feature_info", "notice", "refer_from")
INPUTS = {
    "fraud": {"values": ["yes", "no"]},
    "collateral": {"type": "numeric"},
    "home": {"values": ["boat"]},
    "unused": {"type": "date"},
}


def rule(name, feature, operator, operand, action="decline", **more):
    return {
        "name": name,
        "action": action,
        "when": [{"feature": feature, "operator": operator, "operand": operand}],
    } | more


def whole_policy(family):
    field, starts = ("from_score", (560, 0, 530)) if family == "scorecard" else ("from_probability", (0.9, 0, 0.8125))
    terms = [{"apr": 7.9, "limit": 20_000.0, "plan": "007", "fee": False}, {"apr": 17.9}, {"plan": "7.9%", "fee": True}]
    return {
        "inputs": INPUTS,
        "derived": {"cover": "collateral /\nloan_amount", "share": "loan_amount / income"},
        "rules": [
            rule("fraud", "fraud", "in", ["yes"], overridable=False, reason_code="K1"),
            rule("thin", "cover", "<", 0.5, "refer"),
            rule("afloat", "home", "in", ["boat"]),
        ],
        "grades": [{"name": name, field: at, "terms": own} for name, at, own in zip("ACB", starts, terms, strict=True)],
        "feature_info": {"share": {"label": "share of pay", "reason": "Too large"}, "fraud": {"label": "fraud alert"}},
        "notice": {"closing": "Ask us.\nAny time."},
        "cutoff": 0.6,
        "refer_from": 0.5,
    }


@pytest.fixture(scope="module", params=["tree", "scorecard"])
def full(request, demo):
    """A first version with every part of a policy."""
    size = {"params": {"max_depth": 4}} if request.param == "tree" else {"tune": {"max_splits": 8, "folds": 2}}
    options = {"favorable": "repaid", "family": request.param, "exclude": ["income"], **size}
    return train(demo.client, {"id": "demo-loans"}, "status", **options, **whole_policy(request.param))


def page_of(version, step=""):
    return f"/console/models/{version['model']}/versions/{version['version']}{step}"


@pytest.mark.parametrize(
    ("typed", "term"),
    [
        ("7.9%", 7.9),
        ("$20,000", 20_000),
        ("True", True),
        ("36 months", "36 months"),
        ('"007"', "007"),
        ('"7,9"', "7,9"),
    ],
)
def test_a_term_is_read_as_pages_print_it(typed, term):
    for text in (typed, term_as_typed(term)):
        assert (read_term(text), type(read_term(text))) == (term, type(term))


def test_a_save_with_nothing_changed_keeps_every_part_and_the_fingerprint(demo, visitor, full):
    client = visitor(demo)
    _, action, fields = form_in(client.get(tab(full["model"])), "cutoff")
    as_a_browser = {
        name: text.replace("\n", "\r\n") if isinstance(text, str) else text for name, text in fields.items()
    }
    made = saved(demo.client, client.post(action, data=as_a_browser))
    assert made["version"] > 1
    for part in (*PARTS, "cutoff", "fingerprint"):
        assert made[part] == full[part], part


def test_a_change_to_each_list_keeps_the_rest_of_it(demo, visitor, full):
    client = visitor(demo)
    typed = {"inputs[3].remove": "true", "derived[1].name": "twice", "derived[1].formula": "2 * cover"}
    typed |= {"rules[2].remove": "true", "grades[0].name": "Prime"}
    made = saved(demo.client, send(client, client.get(tab(full["model"])), typed))
    assert made["inputs"] == {name: each for name, each in full["inputs"].items() if name != "unused"}
    assert made["derived"] == full["derived"] | {"cover": "collateral / loan_amount", "twice": "2 * cover"}
    assert made["rules"] == full["rules"][:2] and made["rules"][0]["overridable"] is False
    first, lowest, middle = full["grades"]
    assert made["grades"] == [first | {"name": "Prime"}, middle, lowest]
    assert made["feature_info"] == full["feature_info"]


def test_one_save_adds_an_input_a_formula_on_it_and_a_rule_on_that(demo, visitor):
    name = new_name()
    ok(
        demo.client.post(f"/models/{name}/import", content=demo.client.get("/models/loans/versions/1/export").content),
        201,
    )
    typed = {"inputs[0].name": "car value", "inputs[0].type": "numeric", "inputs[0].label": "the car's worth"}
    typed |= {"derived[0].name": "ltv", "derived[0].formula": "loan_amount / `car value`", "derived[0].label": "LTV"}
    typed |= {"rules[0].name": "cap", "rules[0].action": "decline_for_good", "rules[0].when[0].feature": "ltv"}
    typed |= {"rules[0].when[0].operator": ">", "rules[0].when[0].operand": "1.1"}
    typed |= {"terms[2].name": "fee", "grades[0].terms[2].value": "1.5%", "grades[0].terms[1].value": "75,000"}
    client = visitor(demo)
    blank = client.get(tab(name))
    again = send(client, blank, typed | {"room": "rules"})
    assert typed.items() <= form_in(again, "cutoff")[2].items()
    made, twice = (saved(demo.client, send(client, each, typed)) for each in (blank, again))
    assert made["version"] == twice["version"] == 2
    assert made["derived"]["ltv"] == "loan_amount / `car value`" and "car value" in made["features"]
    assert [made["feature_info"][each]["label"] for each in ("ltv", "car value")] == ["LTV", "the car's worth"]
    assert made["rules"] == [rule("cap", "ltv", ">", 1.1, reason=None, reason_code=None, overridable=False)]
    assert made["grades"][0]["terms"] == {"apr": 6.9, "limit": 75_000, "fee": 1.5}
    shown = Page(client.get(tab(name, 2))).text
    assert "where 'ltv' is missing." in shown and "is_missing" not in shown


def test_a_formulas_mistake_is_marked_and_its_rule_is_not_blamed(demo, visitor, full):
    client = visitor(demo)
    response = send(client, client.get(tab(full["model"])), {"derived[0].formula": "collateral / loan_amont"})
    message = "Character 14: There is no column 'loan_amont'. Did you mean 'loan_amount'?"
    assert mistakes(response) == {"derived[0].formula": message}
    assert "collateral / <mark>l</mark>oan_amont" in response.text


def test_the_tab_shows_each_grades_figures_and_what_was_not_counted(demo, visitor, full):
    text = Page(visitor(demo).get(tab(full["model"]))).text
    lines = ok(demo.client.get(f"/models/{full['model']}/versions/1/cutoffs"))["grades"]
    assert any(line["count"] for line in lines)
    for line in (line for line in lines if line["count"]):
        assert f"{line['share']:.1%}{line['count']:,} rows {line['bad_rate']:.1%}" in text
    assert text.count("were not counted") == 1
    assert all(words in text for words in ("An input: one of yes, no", "can also be boat", "apr 7.9 limit 20,000"))


def test_an_applicant_is_tried_with_inputs_and_advice_reaches_its_grade(demo, visitor, full):
    client = visitor(demo)
    filled = client.get(page_of(full, "/try?row=1"))
    assert "The data has no fraud or collateral" in Page(filled).text
    assert not {"features.share", "features.cover"} & form_in(filled, "features.fraud")[2].keys()
    assert {"yes", "no", "boat"} <= {option["value"] for option in Page(filled).all("option")}
    flagged = Page(client.post(page_of(full, "/try"), data=APPLICANT | {"features.fraud": "yes"})).text
    assert "rule: fraud" in flagged and "= loan_amount / income" in flagged

    rows = (client.get(page_of(full, f"/try?row={row}")) for row in range(1, 60))
    held = next(each for each in rows if "What would reach it" in each.text and "Try it" in each.text)
    next_grade, promised = re.search(r"held it back from grade (.).*? grade (.) Try it", Page(held).text).groups()
    assert promised <= next_grade
    _, action, fields = Forms(held).found[1]
    assert f"Grade {promised} " in Page(client.post(action, data=fields)).text


def test_every_page_opens_and_names_the_formula_beside_its_field(demo, visitor, full):
    client = visitor(demo)
    own = page_of(full)
    pages = {page.address: page for _, page in crawl(client, own, lambda link: own + "/" in link, alike=1) if page}
    for step in ("", "/evidence", "/edit", "/quality", "/regions", "/drift", "/details", "/policy"):
        assert "loan_amount / income" in pages[own + step].text, step
    offered = {option["value"] for option in pages[own + "/regions"].all("option")}
    assert "share" in offered and not offered & {"fraud", "cover", "income"}


def test_a_ratio_is_not_printed_to_its_last_bit(demo, visitor, full):
    typed = APPLICANT | {"features.loan_amount": "10,000", "features.income": "30,000"}
    client = visitor(demo)
    tried = Page(client.post(page_of(full, "/try"), data=typed)).text
    is_on_the_path = bool(full["points"]) or "share of pay" in tried.partition("step by step")[2]
    assert ("0.333333…" in tried) == is_on_the_path and "0.3333333" not in tried
    assert not re.search(r"\.\d{12}", Page(client.get(page_of(full, "/details"))).text)


def test_an_edit_of_the_derived_feature_keeps_the_policy(demo, visitor, full):
    client = visitor(demo)
    if full["points"]:
        editor, change = client.get(page_of(full, "/edit?feature=share")), {"new_edges": "0.31"}
    else:
        editor, change = client.get(page_of(full, "/edit")), {"split.feature": "share", "split.threshold": "0.31"}
    job = send(client, editor, {"reason": "Round", "do": "save"} | change).headers["location"]
    result = ok(demo.client.get(job.removeprefix("/console"), params={"wait": 300}))["result"]
    made = ok(demo.client.get(f"/models/{full['model']}/versions/{result['version']}"))
    assert "0.31" in made["edits"][0]["changes"][0]
    for part in ("inputs", "derived", "rules", "grades", "notice"):
        assert made[part] == full[part], part


def test_training_again_carries_the_whole_policy(demo, visitor, full):
    client = visitor(demo)
    (again,) = (link for link in Page(client.get(page_of(full, "/details"))).links if "/train?" in link)
    form = client.get(again)
    assert "no field" not in Page(form).text
    size = {"tune.max_splits": "4"} if full["points"] else {}
    job = send(client, form, {"model": new_name()} | size).headers["location"]
    result = ok(demo.client.get(job.removeprefix("/console"), params={"wait": 300}))["result"]
    made = ok(demo.client.get(f"/models/{result['model']}/versions/1"))
    for part in ("inputs", "rules", "feature_info", "notice", "cutoff_score", "refer_score", "features"):
        assert made[part] == full[part], part
    assert made["grades"] == sorted(full["grades"], key=lambda grade: grade["name"])
    assert made["derived"].keys() == full["derived"].keys() and made["importances"].keys() == full["importances"].keys()
    assert full["points"] or made["metrics"] == full["metrics"]

    asked = Page(client.get(job))
    assert "Rule fraud decline, with no override: fraud is yes" in asked.text
    (from_job,) = (link for link in asked.links if "like=" in link)
    before, after = (form_in(each, "target")[2] for each in (form, client.get(from_job)))
    assert after == before | size | {"model": result["model"]}
