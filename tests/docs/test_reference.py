"""The generated reference is current, and a code cannot be added or removed without it."""

import pytest

from manual import DOCS
from manual.reference import codes, generated_files


def test_the_committed_pages_are_what_the_code_gives():
    stale = [path for path, text in generated_files().items() if (DOCS / path).read_text() != text]
    assert stale == [], "run: make reference"


def test_a_real_error_is_listed_under_its_status(api):
    answer = api.get("/models/no-such-model")
    (line,) = [line for line in (DOCS / "reference/codes.md").read_text().splitlines() if "**404" in line]
    assert answer.status_code == 404
    assert f"`{answer.json()['code']}`" in line


def test_a_new_warning_needs_a_meaning(tmp_path, monkeypatch):
    (tmp_path / "feature.py").write_text('Notice("brand_new", "Something is odd.")')
    monkeypatch.setattr(codes, "_source_files", lambda: [tmp_path / "feature.py"])
    with pytest.raises(ValueError, match=r"Add .*brand_new"):
        codes.page()


def test_a_meaning_goes_with_its_code(monkeypatch):
    monkeypatch.setattr(codes, "_source_files", list)
    with pytest.raises(ValueError, match=r"Remove .*out_of_range"):
        codes.page()
