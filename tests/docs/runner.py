"""Runs the commands of a page of the manual as written, and compares what they print with what the page shows.

The `sh` and `python` blocks of a page run in order, in one shell. A `text` or `json` block shows the output of the
block before it. In either, `…` stands for anything. A text is otherwise the whole output, however it is wrapped. JSON
may leave out fields, and round numbers. A comment on the line before a block changes how it runs:

    <!-- not run: THE REASON -->
    <!-- refused -->                 The server answers with an error, which would otherwise stop the page.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from tests.processes import whytree

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(?: *<!-- ([^\n]*) -->\n)?( *)```(\w*)\n(.*?)^\2```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    comment: str
    language: str
    text: str


@dataclass
class Step:
    command: Block
    shown: Block | None = None


def blocks(markdown):
    return [Block(comment, language, textwrap.dedent(text)) for comment, _, language, text in BLOCK.findall(markdown)]


def steps(blocks):
    """Each block that runs, with the output that is shown for it. No block can be passed over without a reason."""
    found = []
    for block in blocks:
        if re.fullmatch(r"not run: .+", block.comment):
            continue
        if block.language in ("sh", "python"):
            found.append(Step(block))
        else:
            assert block.language in ("text", "json"), f"This block cannot be run:\n{block.text}"
            assert found and found[-1].shown is None, f"This output follows no command:\n{block.text}"
            found[-1].shown = block
    return found


def stand_in_clone(folder):
    """A folder with what the pages use of a clone after `make run`. Its `.venv` leads to the code under test."""
    clone = folder / "clone"
    programs = clone / ".venv" / "bin"
    programs.mkdir(parents=True)
    (clone / "docs").symlink_to(ROOT / "docs")
    (programs / "activate").write_text(f"export PATH={shlex.quote(str(programs))}:$PATH\n")
    for name, command in {"whytree": whytree(), "python": [sys.executable]}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (programs / name).chmod(0o755)
    return clone


def _script(command, port):
    text = command.text.replace("localhost:8000", f"localhost:{port}")
    text = text.replace("whytree serve", f"whytree serve --port {port}")
    if command.language == "python":
        return f"python - <<'END_OF_BLOCK'\n{text}END_OF_BLOCK\n"
    strictly = "" if command.comment == "refused" else "--fail-with-body"
    return f'curl() {{ command curl {strictly} "$@"; }}\n{text}'


def outputs(steps, folder, port, env):
    """What each step prints. `port` takes the place of 8000. Whatever the steps leave running is ended."""
    files = [folder / f"step-{number}.out" for number in range(len(steps))]
    errors = folder / "steps.err"
    script = "".join(
        f"exec > {shlex.quote(str(file))}\n{_script(step.command, port)}"
        for step, file in zip(steps, files, strict=True)
    )
    with errors.open("w") as log:
        command = ["bash", "-euo", "pipefail", "-c", script]
        options = {"cwd": folder, "env": env | {"no_proxy": "*"}, "process_group": 0}
        shell = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, **options)
    try:
        status = shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = [file.read_text() for file in files if file.exists()]
    assert printed, errors.read_text()
    last = steps[len(printed) - 1].command.text
    assert status == 0, f"This failed:\n{last}\n{printed[-1]}\n{errors.read_text()}"
    return printed


def _text_fits(shown, real):
    pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("…")))
    return re.fullmatch(pattern, " ".join(real.split())) is not None


def _json_fits(shown, real):
    if isinstance(shown, dict) and isinstance(real, dict):
        return all(key in real and _json_fits(part, real[key]) for key, part in shown.items())
    if isinstance(shown, list) and isinstance(real, list):
        return len(shown) == len(real) and all(map(_json_fits, shown, real))
    if isinstance(shown, str) and isinstance(real, str):
        return _text_fits(shown, real)
    if isinstance(shown, Decimal) and type(real) in (int, float):
        return abs(Decimal(real) - shown) <= Decimal("0.5").scaleb(shown.as_tuple().exponent)
    return shown == real and isinstance(shown, bool) == isinstance(real, bool)


def fits(shown, printed):
    if shown.language == "json":
        return _json_fits(json.loads(shown.text, parse_float=Decimal), json.loads(printed))
    return _text_fits(shown.text, printed)


def check(blocks, folder, port, env):
    """Run the blocks in `folder`, and fail if one fails or prints something other than what is shown."""
    found = steps(blocks)
    wrong = [
        f"{step.command.text}\nis shown to print\n\n{step.shown.text}\nbut printed\n\n{printed}"
        for step, printed in zip(found, outputs(found, folder, port, env), strict=True)
        if step.shown and not fits(step.shown, printed)
    ]
    assert not wrong, "\n".join(wrong)
