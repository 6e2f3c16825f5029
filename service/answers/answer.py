"""One applicant's answer: deciding on their features, and the fields that the API sends."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.deciding import Followed
from whytree.core.analysis.explain.results import Verdict
from whytree.core.analysis.fairness.profile import FairnessBlocks
from whytree.core.kit.feedback import Notice
from whytree.service.answers.fields import Fields
from whytree.service.answers.templates import as_list, each_as_json
from whytree.service.answers.texts import RouteText, Texts, VerdictText, parts_json, path_json
from whytree.service.answers.workload import WatchedEffort
from whytree.service.kit.access.callers import Caller
from whytree.service.registry.features import reader_of
from whytree.service.registry.version import Version

_fairness: WeakKeyDictionary[Version, FairnessBlocks] = WeakKeyDictionary()


class Answer(NamedTuple):
    """A decision on one applicant, with its IDs and the version that made it. The rest is worked out on request."""

    decision_id: str | None
    applicant_id: str | None
    reference: str | None
    version: Version
    decided: Verdict
    warnings: list[Notice]  # the tree's own, and those about the request
    followed: Followed | None  # None if it is from a `Batch`, which writes its own JSON

    def body(self, reader: Caller | None = None, *, explain: bool) -> dict[str, Any]:
        """The API's whole `Decision` or `Explanation`, in dataclasses."""
        assert self.followed is not None
        version = self.version
        ids = {"decision_id": self.decision_id, "applicant_id": self.applicant_id, "reference": self.reference}
        body = ids | {"model": version.name, "version": version.number}
        if not explain:
            return body | vars(version.explainer.decided(self.followed)) | {"warnings": self.warnings}
        explained = version.explainer.explained(self.followed, WatchedEffort())
        return body | vars(explained) | {"warnings": self.warnings, "fairness": self._fairness(self.followed, reader)}

    def json(self, reader: Caller | None, fields: Fields, texts: Texts, shared: VerdictText, *, explain: bool) -> bytes:
        """Some fields of `body`, as JSON. No other is worked out. `shared` is its verdict's text for those fields."""
        followed = self.followed
        assert followed is not None
        names = fields.names
        *values, decision_id, applicant_id, reference = each_as_json([*followed.values, *self[:3]])
        derived = texts.derived % tuple([values[at] for at in texts.derived_features])
        routes: list[RouteText] = []
        if "path" in names or "parts" in names or "rule" in names:
            outputs = repeat(followed.answer.output)
            routes = list(
                map(texts.explained, followed.routes, outputs) if explain else map(texts.plain, followed.routes)
            )
        parts = parts_json(routes) if "parts" in names else None
        path = path_json(routes, values) if "path" in names else None
        decision = shared.answer % fields.pick_own((decision_id, applicant_id, reference, derived, parts, path))
        if not fields.of_explanation:
            return decision
        found = self.version.explainer.explanation(followed, names, WatchedEffort())
        found["rule"] = orjson.Fragment(as_list([route.rule for route in routes])) if "rule" in names else None
        found["fairness"] = self._fairness(followed, reader) if "fairness" in names else None
        explanation = orjson.dumps({name: found[name] for name in fields.of_explanation})
        return b"%b,%b" % (decision[:-1], explanation[1:])  # two objects, as one

    def _fairness(self, followed: Followed, reader: Caller | None) -> object:
        """What an explanation says of protected attributes. Only a `reader` who may audit is told of the groups."""
        version = self.version
        if (blocks := _fairness.get(version)) is None:
            blocks = FairnessBlocks(version.content.fairness, version.model, version.decider.policy.derived)
            _fairness[version] = blocks
        may_audit = reader is not None and reader.may("auditor")
        return blocks.of([route.features for route in followed.routes], followed.answer.segment, with_groups=may_audit)


def decide(version: Version, features: Mapping[str, Any]) -> tuple[Followed, list[Notice]]:
    """Decide on one applicant's features, and give the way to the verdict with all its warnings."""
    reader = reader_of(version)
    followed = version.explainer.follow(reader.read(features))
    return followed, [*followed.verdict.warnings, *reader.unknown(features)]


def as_on_the_day(version: Version, row: Any) -> Answer:
    """The answer that a stored decision got. The version holds the wording, and the record the warnings."""
    followed, _ = decide(version, orjson.loads(row.features))
    result = orjson.loads(row.result)
    warnings = [Notice(**warning) for warning in result["warnings"]]
    return Answer(row.id, row.applicant_id, result.get("reference"), version, followed.verdict, warnings, followed)
