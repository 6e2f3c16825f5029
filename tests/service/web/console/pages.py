"""Reading the console's pages without a browser, and making tables for them to show."""

import csv
import html
import io
import random
import re
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit

from fastapi.routing import APIRoute, iter_route_contexts

from whytree.service.app.factory import create_app

ROUTES = [
    (method, route.path_format)
    for route in iter_route_contexts(create_app().routes)
    if isinstance(route.original_route, APIRoute) and ".console" in route.endpoint.__module__
    for method in route.methods
]


def table(rows, **columns):
    text = io.StringIO()
    generator = random.Random(0)
    cells = [[make(generator, row) for make in columns.values()] for row in range(rows)]
    csv.writer(text).writerows([list(columns), *cells])
    return text.getvalue().encode()


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, (response.url, response.status_code, response.text[-1500:])
        assert response.headers["content-type"].startswith("text/html")
        self.address = response.url.raw_path.decode()
        self.elements, self._texts = [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        self._texts.append(text)

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def field(self, name):
        (found,) = [each for tag, each in self.elements if tag != "meta" and each.get("name") == name]
        return found

    @property
    def links(self):
        return {urljoin(self.address, link["href"]).partition("#")[0] for link in self.all("a")}


class Forms(HTMLParser):
    """A page's forms, each with what a browser would send if nothing were typed."""

    def __init__(self, response):
        super().__init__()
        self.address = response.url.raw_path.decode()
        self.found, self._fields, self._open = [], {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self._fields = {}
            action = urljoin(self.address, given.get("action", "")).partition("#")[0]
            self.found.append((given.get("method", "get").upper(), action, self._fields))
        elif tag == "input" and given.get("type") == "checkbox":
            self._fields.setdefault(given["name"], []).extend([given["value"]] if "checked" in given else [])
        elif tag == "input" and given.get("type") != "file":
            self._fields[given["name"]] = given.get("value", "")
        elif tag in ("select", "textarea"):
            self._open = tag, given["name"]
            self._fields[given["name"]] = "" if tag == "textarea" else None
        elif tag == "option" and self._open and ("selected" in given or self._fields[self._open[1]] is None):
            self._fields[self._open[1]] = given["value"]

    def handle_data(self, text):
        if self._open and self._open[0] == "textarea":
            self._fields[self._open[1]] += text

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def form_in(response, field):
    """The method, address and fields of the page's last form that has this field."""
    return [form for form in Forms(response).found if field in form[2]][-1]


def send(client, response, typed, file=None):
    """Send the form of a page that has the first field of `typed`, as a browser would."""
    method, action, fields = form_in(response, next(iter(typed)))
    if method == "GET":
        return client.get(action, params=fields | typed)
    return client.post(action, data=fields | typed, files=None if file is None else {"file": ("a-file", file)})


def mistakes(response, status=422):
    """By field, the message that stands beside it."""
    page, notes = Page(response, status), {}
    for _, control in page.elements:
        if "aria-describedby" in control:
            note = response.text.split(f'id="{control["aria-describedby"]}">')[1].split("</div>")[0]
            if 'class="error"' in note:
                name = control.get("name") or control["id"].removeprefix("field-")
                notes[name] = html.unescape(re.sub("<.*?>", "", note))
    return notes


def crawl(client, start="/", within=lambda address: True, alike=2):
    """Every response that plain links lead to, but only a few of those that differ by a number or a query."""
    waiting, seen, kinds = [start], {start}, {}
    while waiting:
        response = client.get(waiting.pop(), follow_redirects=True)
        assert response.status_code == 200, (response.url, response.text[-1500:])
        if "content-disposition" in response.headers:
            yield response, None
            continue
        page = Page(response)
        yield response, page
        for link in sorted(page.links - seen):
            seen.add(link)
            parts = urlsplit(link)
            assert not parts.netloc, link
            stem, _, last = parts.path.rpartition("/")
            kind = (stem, None if last.isdigit() else last, bool(parts.query))
            kinds[kind] = kinds.get(kind, 0) + 1
            if link.startswith("/console/") and within(link) and kinds[kind] <= alike:
                waiting.append(link)
