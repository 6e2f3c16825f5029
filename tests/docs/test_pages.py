"""What the pages say of the repository is so. `make docs` checks the links within the manual."""

import re
from configparser import ConfigParser

import pytest

from manual import DOCS, ROOT

MANUAL = sorted(DOCS.rglob("*.md"))
OUTSIDE_THE_MANUAL = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/desk/README.md"]


def name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links(page):
    """Each link to a file, as its path and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def leads_somewhere(path, anchor):
    if not (path.exists() and anchor):
        return path.exists()
    headings = re.findall(r"^#+ (.*)$", prose(path), re.M)
    return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", OUTSIDE_THE_MANUAL, ids=name)
def test_every_link_leads_somewhere(page):
    assert [link for link in links(page) if not leads_somewhere(*link)] == []


def test_every_page_that_the_source_cites_exists():
    sources = [path for folder in ("core", "service", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    cited = {each for path in sources for each in re.findall(r"(docs/[\w/-]+\.md)#?([\w-]*)", path.read_text())}
    assert cited
    assert [(path, anchor) for path, anchor in cited if not leads_somewhere(ROOT / path, anchor)] == []


def test_every_source_path_exists():
    text = "".join(map(prose, MANUAL + OUTSIDE_THE_MANUAL))
    paths = re.findall(r"`((?:core|service|tests|manual|examples|benchmarks)/[\w/.]*)`", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_index_lists_every_page():
    index = DOCS / "index.md"
    assert {index, *(path for path, _ in links(index))} == set(MANUAL)


def test_every_picture_is_shown():
    shown = {path for page in MANUAL + OUTSIDE_THE_MANUAL for path, _ in links(page)}
    assert set((DOCS / "images").iterdir()) - shown == set()


def test_the_picture_of_the_layers_is_the_one_that_is_checked():
    picture = re.search(r"```text\n(.*?)```", (DOCS / "contributing/architecture.md").read_text(), re.S)[1]
    drawn = [set(names.split(" · ")) for names in re.findall(r"^  (\w+(?: · \w+)*)", picture, re.M)]
    contracts = ConfigParser()
    contracts.read(ROOT / ".importlinter")
    layers = "".join(contracts[f"importlinter:contract:{half}"]["layers"] for half in ("service", "core"))
    assert drawn == [set(line.split(" | ")) for line in layers.strip().splitlines()]
