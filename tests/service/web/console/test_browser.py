"""The console in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.client import finish, new_name, ok, train, upload
from tests.core.imports.documents import either, simple
from tests.processes import run_command
from tests.service.ledger.steps import REFERRED, apply
from tests.service.web.console.pages import table
from whytree.service.demo import DEMO_LATER_DATASET, synthetic_loans
from whytree.service.examples import EXAMPLE_FEATURES

pytestmark = pytest.mark.browser


def choose_file(page, name, content):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def test_the_whole_job_from_an_empty_server(database_url, start_server, open_page):
    server = start_server(database_url)
    api, page = server.client, open_page(server)
    heading = page.get_by_role("heading", level=1)
    page.goto("/")
    expect(page.get_by_text("There are no models yet")).to_be_visible()

    follow(page, "Upload data")
    choose_file(page, "past loans.csv", synthetic_loans(4000))
    press(page, "Upload")
    expect(heading).to_have_text("past loans.csv")
    expect(page.get_by_text("4,000 rows")).to_be_visible()

    follow(page, "Train a model")
    page.get_by_label("Model name").fill("credit")
    page.get_by_label("Target", exact=True).select_option("status")
    assert page.get_by_label("Favorable label").locator("option").all_inner_texts() == ["None", "repaid", "defaulted"]
    page.get_by_label("Favorable label").select_option("repaid")
    page.get_by_role("checkbox", name="sex", exact=True).check()
    page.get_by_text("Advanced settings", exact=True).click()
    page.get_by_label("Most leaves", exact=True).fill("16")
    page.get_by_label("Leave out age").check()
    press(page, "Train")
    expect(heading).to_contain_text("credit, version 1")
    version = ok(api.get("/models/credit/versions/1"))
    assert version["protected"] == ["sex"] and version["favorable"] == "repaid" and "age" not in version["features"]

    nodes = ok(api.get("/models/credit/versions/1/tree"))["nodes"]
    page.locator("a[href$='/nodes/0']").first.click()
    expect(heading).to_have_text("Node 0")
    expect(page.get_by_role("row").filter(has_text="chosen")).to_contain_text(nodes[0]["feature"])
    page.go_back()
    follow(page, "Rules")
    expect(page.locator("tbody tr")).to_have_count(version["leaves"])

    follow(page, "Try an applicant")
    for name, value in EXAMPLE_FEATURES.items():
        field = page.get_by_label(name, exact=True)
        field.select_option(value) if isinstance(value, str) else field.fill("" if value is None else str(value))
    press(page, "Decide")
    expect(page.locator("#answer h2")).to_contain_text("Declined")
    shown_steps, shown_text = page.locator(".steps > li").all_inner_texts(), page.locator("main").inner_text()
    press(page, "Try it")
    expect(page.locator("#answer h2")).to_contain_text("Approved")
    assert ok(api.get("/decisions"))["items"] == []

    answer = ok(api.post("/explain", json={"model": "credit", "applicant_id": "A-17", "features": EXAMPLE_FEATURES}))
    ok(api.post("/predict", json={"model": "credit", "applicant_id": "A-18", "features": EXAMPLE_FEATURES}))
    assert [step.splitlines()[0] for step in shown_steps] == [step["text"] for step in answer["path"]]
    assert all(each["text"] in shown_text for each in answer["reasons"] + answer["counterfactuals"])

    follow(page, "Decisions")
    page.get_by_label("Applicant ID").fill("A-17")
    press(page, "Search")
    expect(page.locator("tbody tr")).to_have_count(1)
    follow(page, "A-17")
    expect(page.get_by_text(answer["decision_id"])).to_be_visible()
    follow(page, "Decisions")
    follow(page, "Verify the log")
    press(page, "Verify")
    expect(page.get_by_text("The log is intact")).to_be_visible()

    follow(page, "Audits")
    follow(page, "Audit credit")
    press(page, "Start the audit")
    expect(heading).to_have_text("Audit of credit@1")
    expect(page.get_by_role("region", name="Groups").get_by_role("row", name="female")).to_contain_text("disparity")
    expect(page.get_by_role("region", name="Splits")).to_contain_text("occupation")
    with page.expect_download() as download:
        follow(page, "Download the report")
    assert "occupation" in download.value.path().read_text()

    press(page, "Search for alternatives")
    expect(heading).to_have_text("Alternatives to credit@1")
    expect(page.get_by_role("region", name="Candidates")).to_contain_text("It splits on a proxy for sex: occupation")
    page.locator("summary", has_text="models").click()
    expect(page.get_by_role("region", name="Trials")).to_contain_text("Retrained without occupation.")
    page.get_by_role("link", name="Promote…").last.click()
    expect(page.get_by_text("Would gain")).to_be_visible()
    assert ok(api.get("/models/credit"))["aliases"] == {"production": 1}
    page.get_by_role("button", name="Promote version").click()
    expect(heading).to_have_text("credit")
    model = ok(api.get("/models/credit"))
    assert model["aliases"]["production"] == model["latest_version"] > 1

    page.get_by_role("link", name="Roll back…").click()
    press(page, "Roll back to version 1")
    expect(page.get_by_text(f"moved from version {model['latest_version']} to 1")).to_be_visible()


def test_a_guess_is_corrected_without_choosing_the_file_again(demo, open_page):
    page = open_page(demo)
    page.goto("/console/datasets")
    choose_file(page, "codes.csv", b"branch,days,paid\n" + b"7,999,yes\n12,4,no\n" * 20)
    press(page, "Upload")
    page.get_by_text("Correct a guess").click()
    first = page.url
    page.get_by_role("group", name="Read as categories").get_by_label("branch").check()
    page.get_by_label("Means missing, in one column").fill("days")
    press(page, "Read it again")
    expect(page.get_by_label("Means missing, in one column")).to_have_accessible_description(re.compile("pdays=999"))
    expect(page.get_by_role("alert")).to_be_focused()
    page.get_by_label("Means missing, in one column").fill("days=999")
    press(page, "Read it again")
    expect(page).not_to_have_url(first)
    branch, days, _ = ok(demo.client.get(f"/datasets/{page.url.rpartition('/')[2]}"))["columns"]
    assert (branch["type"], days["missing"]) == ("categorical", 20)


def test_back_gives_the_training_form_as_it_was_left(demo, open_page):
    page = open_page(demo)
    page.goto("/console/datasets/demo-loans/train")
    page.get_by_label("Model name").fill("my model")
    page.get_by_label("Target", exact=True).select_option("status")
    page.get_by_label("Favorable label").select_option("defaulted")
    page.get_by_role("checkbox", name="sex", exact=True).check()
    page.get_by_text("Advanced settings", exact=True).click()
    page.get_by_label("Greatest depth").fill("3")
    typed = "form => [...new FormData(form)]"
    before = page.locator("main form").evaluate(typed)
    for mistaken in (False, True):
        if mistaken:
            press(page, "Train")
            expect(page.get_by_role("alert")).to_contain_text("Model name: A name starts with")
        follow(page, "Jobs")
        page.wait_for_url("**/jobs")
        page.go_back()
        expect(page.get_by_label("Greatest depth")).to_be_visible()
        assert page.locator("main form").evaluate(typed) == before


def test_back_gives_each_what_if_with_its_answer(demo, open_page):
    page = open_page(demo)
    page.goto("/console/models/loans/versions/1/try?row=1")
    answers = {}
    for score in ("400", "800"):
        page.get_by_label("credit score").fill(score)
        with page.expect_navigation():
            press(page, "Decide")
        answers[score] = page.locator(".steps").inner_text()
    assert answers["400"] != answers["800"]
    follow(page, "Jobs")
    page.wait_for_url("**/jobs")
    for score in ("800", "400"):
        page.go_back()
        expect(page.get_by_label("credit score")).to_have_value(score)
        expect(page.locator(".tree-view.live")).to_be_visible()
        assert page.locator(".steps").inner_text() == answers[score]


def test_a_double_click_sends_a_form_once(demo, open_page):
    page, name, sent = open_page(demo), new_name(), []
    page.goto(f"/console/datasets/demo-loans/train?model={name}&target=status&params.max_depth=1")
    page.route("**/train", lambda route: (sent.append(route.request.method), route.fulfill(status=204)))
    with page.expect_response("**/train"):
        page.get_by_role("button", name="Train").dblclick(delay=100)
    page.goto("/")
    assert sent == ["POST"]


def test_signing_in_and_out_behind_an_https_proxy(database_url, start_server, start_nginx, open_page):
    key = re.search(r"wt_\S+", run_command(database_url, "keys", "create", "--name", "ops", "--role", "admin").stdout)[
        0
    ]
    proxy = start_nginx(start_server(database_url, "--no-worker"), https=True)
    page = open_page(proxy, ignore_https_errors=True)
    page.goto("/console/datasets")
    page.get_by_label("Key").fill(key)
    press(page, "Sign in")
    expect(page).to_have_url(f"{proxy.url}/console/datasets")
    (cookie,) = page.context.cookies()
    assert cookie["secure"] and cookie["httpOnly"]
    choose_file(page, "few.csv", b"a,b\n1,x\n2,y\n")
    press(page, "Upload")
    expect(page.get_by_role("heading", level=1)).to_have_text("few.csv")
    press(page, "Sign out")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.context.cookies() == []
    page.goto("/console/datasets")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")


def test_a_decision_prints_on_one_page(demo, refusal, open_page):
    page = open_page(demo)
    page.goto(f"/console/decisions/{refusal['decision_id']}")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1, paper


def test_pages_fit_a_phone_and_name_their_controls(demo, refusal, demo_audit, open_page):
    page = open_page(demo, viewport={"width": 360, "height": 740})
    version = "/console/models/loans/versions/1"
    tabs = (
        "",
        "/rules",
        "/evidence",
        "/quality",
        "/regions",
        "/try?row=1",
        "/audit",
        "/drift",
        "/details",
        "/nodes/1",
        "/compare",
    )
    tabs += ("/policy?gain=800&loss=3000", "/evaluate")
    others = ("datasets", "datasets/demo-loans", "datasets/demo-loans/train?seed=1", "models/loans", "decisions", "log")
    others += ("jobs", "reviews", "audits", f"audits/{demo_audit}", f"decisions/{refusal['decision_id']}")
    unnamed = "fields => fields.filter(f => f.type != 'hidden' && !f.labels.length && !f.ariaLabel).map(f => f.name)"
    for address in ["/", *(version + tab for tab in tabs), *(f"/console/{other}" for other in others)]:
        assert page.goto(address).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.locator("input, select, textarea").evaluate_all(unnamed) == [], address


CHART_TEXTS = """texts => texts.filter(text => text.ownerSVGElement.checkVisibility()).map(text => {
    const [box, frame] = [text, text.ownerSVGElement].map(each => each.getBoundingClientRect());
    const gaps = [box.left - frame.left, frame.right - box.right, box.top - frame.top, frame.bottom - box.bottom];
    const inside = Math.min(...gaps) > -2, { a, b } = text.getScreenCTM();
    return { words: text.textContent, inside, size: Math.hypot(a, b) * parseFloat(getComputedStyle(text).fontSize) };
})"""


def test_long_names_stay_apart_and_legible_on_a_phone(demo, open_page):
    def long(word):
        return f"APPLICANT_BUREAU_MONTHLY_{word}_AS_REPORTED_AT_ORIGINATION"

    columns = {
        long("DEBT"): lambda _, row: row % 10,
        long("HOME"): lambda _, row: long(["RENTS", "OWNS", "SHARES"][row % 3]),
        long("SEX"): lambda _, row: long(["FEMALE", "MALE"][row % 2]),
        long("STATUS"): lambda _, row: long("PAID" if row % 10 < 6 and row % 3 else "LATE"),
    }
    api, page = demo.client, open_page(demo, viewport={"width": 360, "height": 740})
    roles = {
        "features": [long("DEBT"), long("HOME")],
        "favorable": long("PAID"),
        "protected": [long("SEX")],
        "params": {"max_depth": 2},
    }
    name = train(api, upload(api, table(300, **columns)), long("STATUS"), **roles)["model"]
    audit = finish(api, "/audits", {"model": f"{name}@1"})["audit"]
    for address, words in {
        f"models/{name}/versions/1/quality": {"…DEBT…", "…HOME…", "…PAID…", "…LATE…"},
        f"models/{name}/versions/1/regions": {"…DEBT…", "…HOME…", "…RENTS…", "…OWNS…"},
        f"audits/{audit}": {"…FEMALE…", "…MALE…"},
        f"jobs/{audit}": set(),
    }.items():
        page.goto(f"/console/{address}")
        texts = page.locator("svg.chart text").evaluate_all(CHART_TEXTS)
        assert words <= {text["words"] for text in texts}, address
        assert [text for text in texts if not text["inside"] or text["size"] < 8] == [], address
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    assert page.locator(".facts dd").first.bounding_box()["width"] > 280


def test_a_phone_shows_the_whole_chart_by_month_and_the_values_in_a_sum_of_points(demo, open_page):
    page, card = open_page(demo, viewport={"width": 360, "height": 740}), "loans-scorecard"
    request = {"model": card, "dataset": DEMO_LATER_DATASET, "by": {"every": "month", "column": "applied_on"}}
    page.goto(f"/console/evaluations/{finish(demo.client, '/evaluations', request)['evaluation']}")
    chart = page.get_by_role("img", name="Between 2025-01 and 2025-12")
    assert chart.bounding_box()["x"] + chart.bounding_box()["width"] <= 360
    assert [text for text in chart.locator("text").evaluate_all(CHART_TEXTS) if text["size"] < 8] == []

    answer = ok(demo.client.post("/predict", json={"model": card, "features": EXAMPLE_FEATURES}))
    page.goto(f"/console/decisions/{answer['decision_id']}")
    assert f"{EXAMPLE_FEATURES['income']:,}" in page.locator("#points").inner_text()


def test_an_applicant_is_tried_by_keyboard_alone_and_with_no_script(demo, open_page):
    page = open_page(demo, java_script_enabled=False)
    page.goto("/console/models/loans/versions/1/try")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.keyboard.press("Enter")
    for _ in range(25):
        page.keyboard.press("Tab")
        if page.locator("input:focus").count():
            break
    for value in EXAMPLE_FEATURES.values():
        page.keyboard.type("" if value is None else str(value))
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#answer h2")).to_contain_text("Declined")
    expect(page.get_by_label("occupation")).to_have_value("care")


def test_enter_alone_steps_through_the_rows(demo, open_page):
    page = open_page(demo)
    page.goto("/console/models/loans/versions/1/try?row=1")
    for row in (2, 3):
        expect(page.get_by_role("link", name="Next row of the data")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_text(f"This is row {row} of")).to_be_visible()


def test_a_page_of_another_origin_cannot_change_anything(demo, browser):
    """To a browser, localhost and 127.0.0.1 are two sites, so this one server plays both."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"http://localhost:{demo.port}/health/live")
        action = f"{demo.url}/console/models/loans/versions/1/compare"
        page.set_content(
            f'<form method="post" action="{action}"><button name="alias" value="planted">Go</button></form>'
        )
        with page.expect_response(action) as posted:
            press(page, "Go")
        assert posted.value.status == 403
    assert "planted" not in ok(demo.client.get("/models/loans"))["aliases"]


def test_a_cutoff_is_chosen_and_a_rule_added_in_the_policy_tab(demo, open_page):
    page = open_page(demo)
    page.goto("/console/models/loans/versions/1/policy")
    page.locator("#edit-inputs summary").click()
    page.get_by_role("group", name="Input 1").get_by_label("Name").fill("fraud")
    page.locator("#edit-rules summary").click()
    page.get_by_role("group", name="Rule 1").get_by_label("Name").fill("<i>no</i> business")
    page.get_by_label("When", exact=True).select_option("fraud")  # it is offered as soon as it is typed
    page.get_by_label("When", exact=True).select_option("purpose")
    page.get_by_label("Gain on a good loan").fill("800")
    page.get_by_label("Loss on a bad loan").fill("3,000")
    page.get_by_role("button", name="Show profit").click()
    page.get_by_role("row").filter(has_text="most profit").get_by_role("button", name="as the cutoff").click()
    page.wait_for_url("**#revise")
    page.get_by_label("Test", exact=True).first.select_option("in")
    page.get_by_label("Value, or one a line").first.fill("busines")
    page.get_by_role("button", name="Make the new version").click()
    expect(page.get_by_label("Value, or one a line").first).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Value, or one a line").first.fill("business\ncar")
    page.get_by_role("button", name="Make the new version").click()
    page.get_by_role("status").get_by_role("link", name="version").click()
    expect(page.get_by_role("region", name="Policy rules")).to_contain_text("<i>no</i> business")
    lines = ok(demo.client.get("/models/loans/versions/1/cutoffs?gain=800&loss=3000"))["items"]
    made, first = (
        ok(demo.client.get(f"/models/loans/versions/{each}")) for each in (page.url.split("/")[-2].split("#")[0], 1)
    )
    assert next(line for line in lines if line["cutoff"] >= made["cutoff"]) == max(
        lines, key=lambda line: line["profit"]
    )
    assert made["rules"][0]["when"] == [{"feature": "purpose", "operator": "in", "operand": ["business", "car"]}]
    assert made["feature_info"] == first["feature_info"]


def test_a_loan_desk_from_the_queue_to_the_notice_and_the_outcome(copy_of_demo, start_server, open_page):
    url = copy_of_demo()
    server = start_server(url, "--no-worker")
    api, longest = (
        server.client,
        {"heading": "A lender\n" * 8 + "word " * 85, "closing": "Words on rights.\n" * 12 + "word " * 355},
    )
    ok(api.post("/models/loans/versions/1/revise", json={"notice": longest, "promote": True}), 201)
    for reference in ("L-1", "L-2"):
        apply(api, "loans", reference, **REFERRED)
    keys = [
        run_command(url, "keys", "create", "--name", role, "--role", role).stdout.strip()
        for role in ("reviewer", "admin")
    ]
    reviewer, admin = open_page(server), open_page(server)
    for page, key in zip((reviewer, admin), keys, strict=True):
        page.goto("/console/sign-in")
        page.get_by_label("Key").fill(key)
        press(page, "Sign in")
        follow(page, "Reviews")
        expect(page.get_by_role("rowheader")).to_contain_text(["L-1", "L-2"])
        follow(page, "L-1")
    expect(reviewer.get_by_role("navigation", name="Console").get_by_role("link")).to_have_text(["Reviews"])

    press(reviewer, "Refuse")
    expect(reviewer.get_by_label("Reason", exact=True)).to_have_attribute("aria-invalid", "true")
    reviewer.get_by_label("Reason", exact=True).fill("<b>No</b> proof of income. " + "More. " * 150)
    press(reviewer, "Refuse")
    expect(reviewer.locator("#review")).to_contain_text("Final decision: refused")
    follow(reviewer, "Next in the queue")
    expect(reviewer.locator("main")).to_contain_text("L-2")
    expect(reviewer.locator("#answer h2")).to_have_text("Referred to a person")

    admin.get_by_label("Reason", exact=True).fill("Too late")
    admin.reload()
    expect(admin.get_by_label("Reason", exact=True)).to_have_value("Too late")
    expect(admin.locator("#decide")).to_contain_text("reviewer has already refused")
    press(admin, "Approve")
    expect(admin.get_by_label("Replace that review with mine")).to_be_focused()  # the browser asks for the tick
    follow(admin, "The applicant's notice")
    expect(admin.get_by_role("listitem")).to_contain_text(["<b>No</b> proof of income."])
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", admin.pdf(format=paper))) == 1, paper
    admin.evaluate("() => { window.print = () => (document.title = 'printed'); }")
    press(admin, "Print")
    expect(admin).to_have_title("printed")
    admin.get_by_role("link", name="Back to the decision").click()
    expect(admin.locator("#answer h2")).to_contain_text("Refused on review")

    admin.goto("/console/datasets")
    choose_file(admin, "servicing.csv", b"reference,status\nL-2,repaid\nL-9,repaid\n")
    press(admin, "Upload")
    follow(admin, "Report as outcomes…")
    press(admin, "Preview")
    press(admin, "Record 1 outcome")
    admin.wait_for_url("**/outcome-files/*")
    expect(admin.get_by_role("region", name="Unmatched rows")).to_contain_text("L-9")


def test_an_import_ends_on_a_tree_that_can_be_explored(sqlite_server, open_page):
    page = open_page(sqlite_server)
    page.goto("/console/models")
    follow(page, "Import a model")
    choose_file(page, "tree.pmml", either(simple("x", "lessThan", 2)).encode())
    page.get_by_label("Model name").fill(name := new_name())
    press(page, "Import")
    expect(page.get_by_role("button", name="Unfold all")).to_be_visible()
    follow(page, "Details")
    with page.expect_download() as download:
        follow(page, "PMML")
    exported = sqlite_server.client.get(f"/models/{name}/versions/1/tree?format=pmml")
    assert download.value.path().read_bytes() == exported.content
