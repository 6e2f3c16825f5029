import json
import re
from configparser import ConfigParser
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_source_path_exists(page):
    paths = re.findall(r"`((?:core|service|tests)/[\w/.]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_picture_of_the_layers_is_the_one_that_is_checked():
    picture = re.search(r"```text\n(.*?)```", (ROOT / "docs/contributing/architecture.md").read_text(), re.S)[1]
    drawn = [set(names.split(" · ")) for names in re.findall(r"^  (\w+(?: · \w+)*)", picture, re.M)]
    contracts = ConfigParser()
    contracts.read(ROOT / ".importlinter")
    layers = "".join(contracts[f"importlinter:contract:{half}"]["layers"] for half in ("service", "core"))
    assert drawn == [set(line.split(" | ")) for line in layers.strip().splitlines()]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_api_page_lists_exactly_the_routes():
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    routes = {(method.upper(), path) for path in paths for method in paths[path] if not path.startswith("/v2")}
    page = (ROOT / "docs/reference/api.md").read_text().replace(" .../", " /models/{name}/versions/{version}/")
    assert set(re.findall(r"`(GET|POST|PUT|DELETE) (/[^`]*)`", page)) == routes
