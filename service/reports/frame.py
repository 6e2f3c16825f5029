"""The frame that every report and notice shares.

A report is one HTML file that loads nothing and runs nothing. Its template extends `frame.html`.
"""

from functools import cache
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from whytree.core.kit import numbers

CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


def render(package: str, template: str = "report.html", /, **values: Any) -> str:
    """Fill one of that package's templates, and give the HTML."""
    return _templates(package).get_template(template).render(values)


def report_response(report: str) -> HTMLResponse:
    """The HTTP answer that holds a report, under a content policy that lets it load nothing."""
    return HTMLResponse(report, headers={"Content-Security-Policy": CONTENT_POLICY})


@cache
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("whytree.service.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"n": numbers, "CONTENT_POLICY": CONTENT_POLICY}
    return templates
