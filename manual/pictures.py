"""Take the manual's pictures of the console again, from the demo. `make pictures` runs it, and it needs Chromium."""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import httpx
from playwright.sync_api import sync_playwright

from manual import DOCS
from tests.client import finish, ok
from tests.processes import Server, run_command
from whytree.service.examples import EXAMPLE_FEATURES

_WIDTH = 1200
_CARD = "/models/loans-scorecard/versions/1"
_SCROLL_TO_CARD = "heading => scrollBy(0, heading.closest('.card').getBoundingClientRect().top - 20)"
_KEY_NAMES = {
    "admin": "operations",
    "modeller": "credit-risk",
    "approver": "head-of-credit",
    "auditor": "compliance",
    "reviewer": "underwriter",
}


class Picture(NamedTuple):
    """Part of a console page, as one role sees it. It starts at the top, or at the card with this `heading`."""

    name: str
    role: str
    address: str
    height: int
    heading: str | None = None


def _decide(api: httpx.Client, applicant_id: str, **changes: object) -> str:
    body = {"model": "loans", "applicant_id": applicant_id, "features": EXAMPLE_FEATURES | changes}
    return ok(api.post("/predict", json=body))["decision_id"]


def _stage(api: httpx.Client, database_url: str) -> list[Picture]:
    """Give the demo something to show on each page."""
    refused = _decide(api, "A-17")
    referred = _decide(api, "A-18", credit_score=7600, debt_to_income=0.2, late_payments=0, occupation="office")
    audit = finish(api, "/audits", {"model": "loans"})["audit"]
    run_command(database_url, "control", "--model", "loans-scorecard", "--approvals", "1").check_returncode()
    revised = ok(api.post(f"{_CARD}/revise", json={"approval_rate": 0.45}), 201)["version"]
    proposing = {"version": revised, "reason": "Approve fewer while arrears are rising."}
    proposal = ok(api.post("/models/loans-scorecard/promotions", json=proposing), 201)["id"]
    return [
        Picture("applicant-path", "auditor", f"/decisions/{refused}", 1020),
        Picture("scorecard", "auditor", _CARD, 1000, "The scorecard"),
        Picture("editor", "modeller", f"{_CARD}/edit", 1100),
        Picture("policy", "modeller", f"{_CARD}/policy", 870),
        Picture("review", "reviewer", f"/decisions/{referred}", 1500),
        Picture("audit", "auditor", f"/audits/{audit}", 880),
        Picture("proposal", "approver", f"/promotions/{proposal}", 1010),
    ]


def _new_key(database_url: str, role: str) -> str:
    return run_command(database_url, "keys", "create", "--name", _KEY_NAMES[role], "--role", role).stdout.strip()


def _take(pictures: list[Picture], url: str, keys: dict[str, str], chromium: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        for picture in pictures:
            page = browser.new_page(base_url=url, viewport={"width": _WIDTH, "height": picture.height})
            page.goto("/console/sign-in")
            page.get_by_label("Key").fill(keys[picture.role])
            page.get_by_role("button", name="Sign in").click()
            answer = page.goto(f"/console{picture.address}", wait_until="networkidle")
            if not (answer and answer.ok):
                sys.exit(f"The console did not show {picture.address}.")
            if picture.heading:
                page.get_by_role("heading", name=picture.heading, exact=True).evaluate(_SCROLL_TO_CARD)
            page.screenshot(path=DOCS / "images" / f"{picture.name}.png")


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("The pictures need `chromium` on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        database_url = f"sqlite:///{folder}/whytree.db"
        keys = {role: _new_key(database_url, role) for role in _KEY_NAMES}
        with Server(database_url, Path(folder), "--demo") as server:
            server.client.headers["Authorization"] = f"Bearer {keys['admin']}"
            _take(_stage(server.client, database_url), server.url, keys, chromium)


if __name__ == "__main__":
    main()
