import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.client import finish, ok
from tests.processes import Server
from whytree.service.examples import EXAMPLE_FEATURES


@pytest.fixture(scope="package")
def demo(tmp_path_factory, copy_of_demo):
    """A server with the demo and no keys."""
    folder = tmp_path_factory.mktemp("console")
    with Server(copy_of_demo(), folder) as server:
        yield server


@pytest.fixture(scope="package")
def refusal(demo):
    """A recorded decision of the demo that is unfavorable."""
    body = {"model": "loans@1", "applicant_id": "A-17", "features": EXAMPLE_FEATURES}
    return ok(demo.client.post("/explain", json=body))


@pytest.fixture(scope="package")
def demo_audit(demo):
    return finish(demo.client, "/audits", {"model": "loans@1"})["audit"]


@pytest.fixture
def visitor():
    """Makes a client that keeps cookies and asks for HTML, as a browser does."""
    clients = []

    def make(server):
        clients.append(httpx.Client(base_url=server.url, headers={"Accept": "text/html"}, timeout=120, trust_env=False))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, which would stop a later test from starting its own."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser):
    """Opens a tab on a server. The test fails if it meets a script error, a breach of policy or another host."""
    faults, contexts = [], []

    def open_on(server, **options):
        contexts.append(context := browser.new_context(base_url=server.url, **options))
        context.set_default_timeout(120_000)
        page = context.new_page()

        def logged(message):
            if message.type == "error" and "responded with a status of 4" not in message.text:
                faults.append(message.text)

        def requested(request):
            if not request.url.startswith((f"{server.url}/", "data:")):
                faults.append(request.url)

        page.on("console", logged)
        page.on("request", requested)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    yield open_on
    for context in contexts:
        context.close()
    assert faults == []
