"""The JSON of each way through one of a version's trees, written once and kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import Step
from whytree.service.answers.templates import GAP, as_list, template_of
from whytree.service.registry.version import Version

_KEPT_BYTES = 2**24  # for one version
_ROUTES_KEPT = 4096


class RouteText(NamedTuple):
    """What one route adds to the lists in an answer. Each is a run of items, with no brackets."""

    steps: bytes  # a template, with a gap for each step's value
    pick: Callable[[Sequence[bytes]], Any]  # those values, from the JSON of all of a row's
    part: bytes
    rule: bytes


class RouteTexts:
    """One version's routes as JSON. A step may list thousands of categories, so what is kept is bounded in bytes."""

    def __init__(self, explainer: Explainer) -> None:
        self._explainer = explainer
        self._bytes = 0
        self.plain = lru_cache(_ROUTES_KEPT)(self._write_plain)
        self.explained = lru_cache(_ROUTES_KEPT)(self._write_explained)

    def _write_plain(self, route: Route) -> RouteText:
        return self._written(route, [step for _, step in route.steps], b"")

    def _write_explained(self, route: Route, output: int) -> RouteText:
        prepared = self._explainer.prepared(route, output)
        return self._written(route, prepared.steps, orjson.dumps(prepared.rule)[1:-1])

    def _written(self, route: Route, steps: Sequence[Step], rule: bytes) -> RouteText:
        gap: Any = GAP
        template = template_of([replace(step, value=gap) for step in steps])[1:-1]
        self._bytes += len(template) + len(rule)
        if self._bytes > _KEPT_BYTES:
            self._bytes = 0
            self.plain.cache_clear()
            self.explained.cache_clear()
        features = [feature for feature, _ in route.steps]
        pick = itemgetter(*features) if features else lambda _: ()
        # A copy, because orjson's own result keeps at least 4 KB however short it is.
        part = bytes(memoryview(orjson.dumps(route.part))) if route.part else b""
        return RouteText(template, pick, part, rule)


def path_json(texts: Sequence[RouteText], values: Sequence[bytes]) -> bytes:
    """A row's `path`, from its route through each tree and the JSON of its values."""
    return as_list([steps % pick(values) for steps, pick, _, _ in texts])


def parts_json(texts: Sequence[RouteText]) -> bytes:
    """A row's `parts`, which only a scorecard has."""
    return b"[%b]" % b",".join([text.part for text in texts]) if texts[0].part else b"null"


_known: WeakKeyDictionary[Version, RouteTexts] = WeakKeyDictionary()


def route_texts(version: Version) -> RouteTexts:
    """A version's texts, which are kept for as long as it stays loaded."""
    return _known.get(version) or _known.setdefault(version, RouteTexts(version.explainer))
