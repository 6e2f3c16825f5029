"""How a template becomes a response, and the headers that every page has."""

import hashlib
import re
from functools import cache, partial
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import escape

from whytree import __version__
from whytree.core.policy.rules import MOST_CONDITIONS
from whytree.service.ledger.reading.reviewer_view import is_partly_withheld
from whytree.service.reports.frame import CONTENT_POLICY
from whytree.service.reports.rules import OPERATORS
from whytree.service.web.console.filters import FILTERS, at, at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.labels import label_of
from whytree.service.web.console.policy_form.formulas import around_the_mistake
from whytree.service.web.console.policy_form.grades import start_as_typed
from whytree.service.web.console.visits import Visit

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # pages hold applicants' data
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


@cache
def static_files() -> dict[str, bytes]:
    """The content of each style sheet, script and icon, by name."""
    return {path.name: path.read_bytes() for path in (Path(__file__).parent / "static").iterdir()}


@cache
def _static(name: str) -> str:
    """An address that changes with the file, so that browsers may keep it for good."""
    return at("static", name, v=hashlib.sha256(static_files()[name]).hexdigest()[:10])


_templates = Environment(
    loader=PackageLoader("whytree.service.web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= FILTERS | {"start_as_typed": start_as_typed}
_templates.tests["partly_withheld"] = is_partly_withheld
_templates.globals |= {"at": at, "at_version": at_version, "static": _static, "release": __version__}
_templates.globals |= {"zip": zip, "OPERATORS": OPERATORS, "label_of": label_of}
_templates.globals |= {"MOST_CONDITIONS": MOST_CONDITIONS, "around_the_mistake": around_the_mistake}


def page(visit: Visit, template: str, form: Form | None = None, **values: Any) -> Response:
    """The page, with the status of its form's mistake if it has one."""
    form = form or visit.query
    render = partial(_templates.get_template(f"{template}.html").render, visit=visit, form=form, **values)
    if form.errors:
        render()  # the form learns which fields the page has, so that its messages name only those
    html = render()
    return HTMLResponse(html.encode(errors="replace"), form.status, HEADERS)


def printable(document: str, back: str, words: str) -> Response:
    """A document that stands alone, under a bar with a link back and a Print button. The bar is not printed."""
    bar = _templates.get_template("print_bar.html").render(back=back, words=words)
    # The document's own policy forbids every script, and the button needs the console's.
    policy = f"{CONTENT_POLICY}; script-src 'self'"
    head, _, body = document.partition("<body>")
    head = head.replace(escape(CONTENT_POLICY), escape(policy))
    headers = HEADERS | {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(f"{head}<body>{bar}{body}", headers=headers)


def go_to(address: str) -> Response:
    """The answer that sends the browser to another page."""
    return RedirectResponse(address, 303, HEADERS)


def attachment(filename: str) -> dict[str, str]:
    """The headers of a download. Its name may hold a user's text, so only plain characters of it are kept."""
    plain = re.sub("[^A-Za-z0-9._-]", "_", filename)
    return HEADERS | {"Content-Disposition": f'attachment; filename="{plain}"'}
