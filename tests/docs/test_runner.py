"""The runner of the manual's pages fails a page that is wrong."""

import os
import shutil

import pytest

from tests.docs.runner import Block, blocks, check, fits, stand_in_clone


def fenced(language, text, comment=None):
    return (f"<!-- {comment} -->\n" if comment else "") + f"```{language}\n{text}\n```\n\nSome prose.\n\n"


@pytest.fixture
def run(tmp_path):
    clone = stand_in_clone(tmp_path)
    return lambda *parts, port=0: check(blocks("".join(parts)), clone, port, dict(os.environ))


def test_blocks_run_in_order_in_one_shell(run):
    run(
        fenced("sh", "source .venv/bin/activate\nexport WORD=leaf"),
        fenced("sh", "false", "not run: it would fail"),
        fenced("python", "import os\nprint(os.environ['WORD'])"),
        fenced("text", "leaf"),
    )


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ([fenced("sh", "echo approve"), fenced("text", "decline")], "but printed"),
        ([fenced("sh", "echo approve"), fenced("sh", "true"), fenced("text", "approve")], "but printed"),
        ([fenced("sh", "false | cat\necho fine")], "This failed"),
        ([fenced("sh", "echo $NEVER_SET")], "This failed"),
        ([fenced("sh", "source .venv/bin/activate"), fenced("python", "1 / 0")], "ZeroDivisionError"),
        ([fenced("sh", "false", "not run:")], "This failed"),
        ([fenced("bash", "true")], "cannot be run"),
        ([fenced("sh", "echo 1"), fenced("json", "1"), fenced("json", "2")], "follows no command"),
    ],
)
def test_a_wrong_page_fails(run, parts, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run(*parts)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_an_error_from_the_server_fails_unless_the_page_expects_it(run, sqlite_server):
    request, answer = "curl -s localhost:8000/models/no-such-model", fenced("json", '{"status": 404}')
    run(fenced("sh", request, "refused"), answer, port=sqlite_server.port)
    with pytest.raises(AssertionError, match="This failed"):
        run(fenced("sh", request), answer, port=sqlite_server.port)


@pytest.mark.parametrize(
    ("language", "shown", "right", "wrong"),
    [
        ("text", "The log\nis valid.", "The log is valid.\n", "The log is valid. Not."),
        ("text", "Head: …\nvalid", "Head: 9f\nmore\nvalid", "Head: 9f\ninvalid"),
        ("text", "1.5", "1.5", "125"),
        ("json", '{"a": 1}', '{"a": 1, "b": 2}', '{"a": 2}'),
        ("json", '{"a": null}', '{"a": null}', "{}"),
        ("json", '{"a": true}', '{"a": true}', '{"a": 1}'),
        ("json", '{"id": "…"}', '{"id": "9f"}', '{"id": null}'),
        ("json", '[{"a": 1}]', '[{"a": 1, "b": 2}]', '[{"a": 1}, {"a": 1}]'),
        ("json", "0.60", "0.596", "0.594"),
        ("json", "460", "460", "460.4"),
    ],
)
def test_what_is_shown_fits_only_what_agrees_with_it(language, shown, right, wrong):
    assert fits(Block("", language, shown), right)
    assert not fits(Block("", language, shown), wrong)
