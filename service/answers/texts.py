"""The JSON that many of a version's answers share, written once and kept: each verdict's, and each route's."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.paths import Route
from whytree.core.analysis.explain.results import Step, Verdict
from whytree.core.kit.feedback import Notice
from whytree.service.answers.fields import OWN_FIELDS, Fields
from whytree.service.answers.results import StoredResult, result_of, stored_result
from whytree.service.answers.templates import GAP, as_list, template_of
from whytree.service.registry.version import Version

_KEPT_BYTES = 2**23  # for one version
_BYTES_AN_ENTRY = 500  # beside its text
_ROUTES_KEPT = 4096


class RouteText(NamedTuple):
    """What one route adds to the lists in an answer. Each is a run of items, with no brackets."""

    steps: bytes  # a template, with a gap for each step's value
    pick: Callable[[Sequence[bytes]], Any]  # those values, from the JSON of all of a row's
    part: bytes
    rule: bytes


class VerdictText(NamedTuple):
    """What is written of all the applicants who have one verdict and the same warnings."""

    answer: bytes  # a template, with a gap for each field that is an applicant's own
    result: StoredResult  # with no reference


class Texts:
    """One version's shared JSON. A step may list thousands of categories, so what is kept is bounded in bytes."""

    def __init__(self, version: Version) -> None:
        self._explainer = version.explainer
        self._naming = {"model": version.name, "version": version.number}
        self._bytes = 0
        self._verdicts: dict[Hashable, VerdictText] = {}
        self.plain = lru_cache(_ROUTES_KEPT)(self._write_plain)
        self.explained = lru_cache(_ROUTES_KEPT)(self._write_explained)
        derived = version.decider.derivation.by_name(range(len(version.decider.columns)))
        self.derived_features = list(derived.values())
        self.derived = template_of(dict.fromkeys(derived, GAP))
        """A template for `derived`, with a gap for each of `derived_features`."""

    def of_verdict(self, verdict: Verdict, warnings: list[Notice], fields: Fields) -> VerdictText:
        # The rest of a verdict follows from these.
        key = (fields, verdict.leaf, verdict.score, verdict.prediction, *verdict.rules_hit, *warnings)
        if (text := self._verdicts.get(key)) is None:
            every = self._naming | vars(verdict) | {"warnings": warnings} | dict.fromkeys(OWN_FIELDS, GAP)
            answer = template_of({name: every[name] for name in fields.of_decision})
            text = VerdictText(answer, stored_result(result_of(verdict, warnings, None)))
            self._make_room(len(answer) + 2 * len(text.result.text))  # its key holds the warnings too
            self._verdicts[key] = text
        return text

    def _write_plain(self, route: Route) -> RouteText:
        return self._written(route, [step for _, step in route.steps], b"")

    def _write_explained(self, route: Route, output: int) -> RouteText:
        prepared = self._explainer.prepared(route, output)
        return self._written(route, prepared.steps, orjson.dumps(prepared.rule)[1:-1])

    def _written(self, route: Route, steps: Sequence[Step], rule: bytes) -> RouteText:
        gap: Any = GAP
        template = template_of([replace(step, value=gap) for step in steps])[1:-1]
        self._make_room(len(template) + len(rule))
        features = [feature for feature, _ in route.steps]
        pick = itemgetter(*features) if features else lambda _: ()
        # A copy, because orjson's own result keeps at least 4 KB however short it is.
        part = bytes(memoryview(orjson.dumps(route.part))) if route.part else b""
        return RouteText(template, pick, part, rule)

    def _make_room(self, size: int) -> None:
        """Count a text that is about to be kept, and forget all the others if they are too much."""
        self._bytes += size + _BYTES_AN_ENTRY
        if self._bytes > _KEPT_BYTES:
            self._bytes = 0
            self._verdicts.clear()
            self.plain.cache_clear()
            self.explained.cache_clear()


def path_json(texts: Sequence[RouteText], values: Sequence[bytes]) -> bytes:
    """A row's `path`, from its route through each tree and the JSON of its values."""
    return as_list([steps % pick(values) for steps, pick, _, _ in texts])


def parts_json(texts: Sequence[RouteText]) -> bytes:
    """A row's `parts`, which only a scorecard has."""
    return b"[%b]" % b",".join([text.part for text in texts]) if texts[0].part else b"null"


_known: WeakKeyDictionary[Version, Texts] = WeakKeyDictionary()


def texts_of(version: Version) -> Texts:
    """A version's texts, which are kept for as long as it stays loaded."""
    return _known.get(version) or _known.setdefault(version, Texts(version))
