"""Reading the console's pages without a browser, and making tables for them to show."""

import csv
import io
import random
from html.parser import HTMLParser
from urllib.parse import urljoin, urlsplit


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
