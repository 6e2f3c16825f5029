"""Every form shows all its mistakes at once, beside their fields and in the page's words, and reads printed numbers.

The forms are found from the list of routes, so a new one fails here until it has a case.
"""

import re
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest
from sqlalchemy import update

from tests.client import cut_like, new_name, ok, train, upload
from tests.core.imports.documents import either, simple
from tests.service.web.console.pages import ROUTES, Forms, Page, form_in, mistakes, send
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.promotions.control import set_control
from whytree.service.promotions.proposals import propose
from whytree.service.promotions.schemas import ProposalRequest
from whytree.service.registry.tables import model_versions

VERSION = "/console/models/{name}/versions/{number}"
PROPOSAL = "/console/promotions/{id}"
APPLICANT = {f"features.{name}": "" if value is None else value for name, value in EXAMPLE_FEATURES.items()}
ROWS = b"a,b\n1,x\n2,y\n"
# An option's name, a path into a request, a route, JSON, or the name of a constant.
API_WORDS = re.compile(r"[a-z]_[a-z]|[a-z]\.[a-z]|\w\[\d|[{}`]|\b(GET|POST|PUT|JSON|[Ss]end|null|operand|dataset)\b")


@dataclass
class Case:
    """`wrong` has a mistake in each field, and `right` has what else is typed beside them."""

    route: str
    wrong: dict
    right: dict = field(default_factory=dict)
    file: bytes | None = None
    also: tuple = ()  # fields that are wrong as they stand
    page: str | None = None  # the route of the form's page, if the form is sent to another


CASES = [
    Case(
        "POST /console/datasets", {"header_row": "top", "delimiter": "xx", "missing_in": "a"}, file=b"", also=("file",)
    ),
    Case("POST /console/datasets/{id}", {"first_row": "0", "encoding": "klingon", "date_format": "soon"}, file=ROWS),
    Case(
        "POST /console/datasets/{id}/train",
        {"model": "my model", "cutoff": "150%", "params.max_depth": "0", "bands.age": "62, 25", "seed": "1.5"},
        {"target": "status", "favorable": "repaid", "protected": "age"},
    ),
    Case("POST /console/datasets/{id}/outcomes", {"model": "laons"}, also=("reference_column", "outcome_column")),
    Case(
        "POST /console/import",
        {"model": "my model", "favorable": "maybe", "protected": "sex"},
        file=either(simple("x", "lessThan", 2)).encode(),
    ),
    Case("POST /console/import", {"model": "my model"}, file=ROWS, also=("file",)),
    Case(
        f"POST {VERSION}/policy",
        {
            "cutoff": "high",
            "refer_from": "55",
            "gain": "-1",
            "rules[0].name": "",
            "rules[0].when[0].operand": "much",
            "rules[0].when[1].feature": "",
            "notice.heading": "long " * 200,
        },
        {"loss": "3,000", "rules[0].when[0].feature": "income", "rules[0].when[1].operand": "5,000"},
    ),
    Case(
        f"POST {VERSION}/policy",
        {"refer_from": "90%", "rules[0].when[0].operator": "<", "rules[0].when[1].operand": "femail", "loss": ""},
        {
            "gain": "800",
            "rules[0].name": "odd",
            "rules[0].when[0].feature": "home",
            "rules[0].when[0].operand": "rent",
            "rules[0].when[1].feature": "sex",
            "rules[0].when[1].operator": "in",
        },
    ),
    Case(
        f"POST {VERSION}/policy",
        {
            "inputs[0].values": "high",
            "derived[0].formula": "income / (age",
            "terms[2].name": "",
            "grades[0].start": "93",
            "grades[1].name": "A",
            "grades[1].terms[0].value": "10,9",
            "grades[2].terms[1].value": "none",
            "grades[3].start": "75%",
            "grades[3].terms[2].value": "2%",
        },
        {
            "inputs[0].name": "bureau",
            "inputs[0].type": "numeric",
            "derived[0].name": "ratio",
            "rules[0].name": "cap",
            "rules[0].when[0].feature": "ratio",
            "rules[0].when[0].operand": "5",
            "grades[2].terms[2].value": "0.01",
            "grades[3].name": "D",
        },
    ),
    Case(
        f"POST {VERSION}/policy",
        {"inputs[0].type": "date", "derived[0].name": "Loan_to_income", "rules[0].when[0].feature": "gone"},
        {"inputs[0].name": "home", "derived[0].formula": "age", "rules[0].name": "old"},
    ),
    Case(
        "POST /console/datasets/{id}/train",
        {"derived[0].formula": "income / home", "refer_from": "high", "seed": "-1"},
        {"model": "ratios", "target": "status", "favorable": "repaid", "derived[0].name": "ratio"},
    ),
    Case(f"POST {VERSION}/edit", {"split.threshold": "much", "reason": " "}, {"split.feature": "income", "do": "save"}),
    Case(f"POST {VERSION}/try", {"features.income": "a", "features.credit_score": "c"}, APPLICANT),
    Case(
        f"POST {VERSION}/audit",
        {"threshold": "80", "bands.age": "62, 25", "reference.sex": "mail", "decisions.from": "2026-01-01"},
        {"protected": ["sex", "age"]},
    ),
    Case(
        f"POST {VERSION}/evaluate", {"dataset": "", "by.column": "", "decisions.to": "2026-01-01"}, {"by.every": "year"}
    ),
    Case(
        f"POST {VERSION}/evaluate",
        {"decisions.from": "soon", "by.column": "income"},
        {"dataset": "decisions", "by.every": "month"},
    ),
    Case(f"POST {VERSION}/evaluate", {"dataset": "decisions"}, {"decisions.to": "2020-01-01"}),
    Case(
        f"POST {VERSION}/evaluate",
        {"outcome_column": "sex", "by.column": "age"},
        {"dataset": "demo-loans", "by.every": "year"},
    ),
    Case(f"POST {VERSION}/policy", {"feature_info.home.label": "long " * 300, "notice.closing": "long " * 500}),
    Case(f"POST {VERSION}/compare", {"alias": "2nd"}),
    Case(f"POST {VERSION}/compare", {"reason": "long " * 300}, {"alias": "production"}, page=f"{VERSION}/compare"),
    Case(f"POST {VERSION}/propose", {"reason": " "}, page=f"{VERSION}/compare"),
    Case(f"POST {PROPOSAL}/approve", {"reason": ""}, page=PROPOSAL),
    Case(f"POST {PROPOSAL}/reject", {"reason": " "}, page=PROPOSAL),
    Case(f"POST {PROPOSAL}/withdraw", {"reason": "long " * 300}, page=PROPOSAL),
    Case(f"GET {VERSION}/compare", {"baseline": "laons@1"}),
    Case(f"GET {VERSION}/drift", {"from": "soon", "to": "later"}),
    Case(f"GET {VERSION}/regions", {"x": "incom", "y": "hom"}),
    Case("GET /console/decisions", {"model": "laons", "action": "maybe", "to": "2020-01-01"}, {"from": "2026-01-01"}),
    Case("GET /console/reviews", {"reference": "r" * 2000, "applicant_id": "a" * 2000}),
    Case("GET /console/find-decision", {"decision_id": "none"}),
    Case("POST /console/decisions/{id}", {"reason": " "}, {"favorable": "true"}),
    Case("POST /console/log", {"head": "abc"}),
]
# Nothing is typed into these, but for the key, which test_access.py tries on a server that has keys.
ONLY_A_BUTTON = re.compile(r"POST .*/(delete|cancel|alternatives|sign-out|sign-in)")


@pytest.fixture(scope="module")
def address_of(demo, refusal):
    """The address of a route's page. The outcomes are in a file whose columns' names say nothing."""
    unclear = upload(demo.client, b"first,second,third\n1,x,y\n2,y,x\n")["id"]

    def address(path):
        id = refusal["decision_id"] if "/decisions/" in path else unclear if "/outcomes" in path else "demo-loans"
        return path.format(name="loans", number=1, id=id)

    return address


@pytest.fixture(scope="module")
def controlled(demo):
    """A model under control, with a version 3 to propose, and the ID of a colleague's proposal of its version 2."""
    loans = ok(demo.client.get("/datasets/demo-loans"))
    name = train(demo.client, loans, "status", favorable="repaid", params={"max_depth": 2})["model"]
    for _ in range(2):
        ok(demo.client.post(f"/models/{name}/versions/1/revise", json={}), 201)
    colleague = Caller("another-key", "colleague", "modeller")
    ctx = Context(Settings(database_url=demo.database_url))
    with closing(ctx.db):
        with ctx.db.write() as connection:  # this server has no keys, and so takes every visitor for one person
            connection.execute(update(model_versions).filter_by(model=name).values(key_id=colleague.key_id))
        set_control(ctx, name, 1, colleague)
        return {"name": name, "id": propose(ctx, name, ProposalRequest(version=2, reason="Newer"), colleague).id}


def test_every_form_has_a_case(demo, visitor, address_of):
    forms = {f"POST {path}" for method, path in ROUTES if method == "POST"}
    pages = [
        path
        for method, path in ROUTES
        if method == "GET" and set(re.findall(r"{(\w+)}", path)) <= {"name", "number", "id"}
    ]
    route_at = {address_of(path): path for path in pages}
    for address in route_at:
        for method, action, _ in Forms(visitor(demo).get(address)).found:
            if method == "GET":
                forms.add(f"GET {route_at[urlsplit(action).path]}")
    assert {form for form in forms if not ONLY_A_BUTTON.fullmatch(form)} == {case.route for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.route)
def test_all_mistakes_are_shown_at_once_beside_their_fields_in_the_pages_words(
    demo, visitor, address_of, case, request
):
    client = visitor(demo)
    route = case.route.split()[1]
    typed = case.wrong | case.right | case.wrong
    if case.page:
        known = request.getfixturevalue("controlled") | {"number": 3}
        fields = form_in(client.get(case.page.format(**known)), "reason")[2]
        response = client.post(route.format(**known), data=fields | typed)
    else:
        response = send(client, client.get(address_of(route)), typed, case.file)
    assert response.status_code in (404, 422)
    shown, page = mistakes(response, response.status_code), Page(response, response.status_code)
    assert shown.keys() == {*case.wrong, *case.also}
    for name, message in shown.items():
        assert not API_WORDS.search(re.sub(r"'[^']*'", "", message)), (name, message)

    summary = response.text.split("data-mistakes>")[1].split("</div>")[0]
    targets = re.findall(r'<p><a href="#([^"]+)"', summary)
    assert len(targets) == summary.count("<p>") == len(shown)
    assert set(targets) <= {each.get("id") for _, each in page.elements}
    for name, typed in case.wrong.items():
        assert page.field(name).get("value", typed) == typed


@pytest.mark.parametrize(
    ("path", "typed", "asked"),
    [
        (
            "/console/datasets/{id}/train",
            {"approval_rate": "55.7%", "test_fraction": "25 %", "seed": "5,000", "params.min_samples_leaf": "5%"},
            {"approval_rate": 0.557, "test_fraction": 0.25, "seed": 5000, "params": {"min_samples_leaf": 0.05}},
        ),
        (
            "/console/datasets/{id}/train",
            {"cutoff": "1,020", "family": "scorecard", "points.base": "1,000", "points.odds": "2"},
            {"cutoff": pytest.approx(0.8), "points": {"base": 1000}},  # 20 points over the base double 2 to 1
        ),
        (
            f"{VERSION}/audit",
            {"threshold": "80%", "protected": "income", "bands.income": "25,000, 60,000"},
            {"threshold": 0.8, "bands": {"income": [25000, 60000]}},
        ),
    ],
)
def test_a_job_takes_numbers_as_pages_print_them(demo, visitor, address_of, path, typed, asked):
    client = visitor(demo)
    usual = {"model": new_name(), "target": "status", "favorable": "repaid"}
    job = send(client, client.get(address_of(path)), typed | usual).headers["location"]
    client.post(f"{job}/cancel")
    assert cut_like(ok(demo.client.get(job.removeprefix("/console")))["request"], asked) == asked


def test_a_corrected_data_set_is_told_from_its_original_wherever_one_is_chosen(demo, visitor):
    content = b"code,paid\n" + b"1,y\n2,n\n" * 10
    first = upload(demo.client, content, "codes.csv")
    upload(demo.client, content, "codes.csv", corrects=first["id"], categorical="code")
    own = f"models/{train(demo.client, first, 'paid', params={'max_depth': 1})['model']}/versions/1"
    for page in ("import", f"{own}/audit", f"{own}/evaluate", f"{own}/compare"):
        assert "codes.csv, corrected: " in Page(visitor(demo).get(f"/console/{page}")).text, page
