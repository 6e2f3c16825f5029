"""One applicant's answer: deciding on their features, and the fields that the API sends."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import orjson

from whytree.core.analysis.explain.deciding import Followed
from whytree.core.analysis.explain.results import Verdict
from whytree.core.analysis.fairness.profile import FairnessBlocks
from whytree.core.kit.feedback import Notice
from whytree.service.answers.fields import Fields
from whytree.service.answers.route_texts import parts_json, path_json, route_texts
from whytree.service.answers.templates import as_list, each_as_json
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

    def head(self) -> dict[str, Any]:
        """The fields that name the decision and give its verdict."""
        return {
            "decision_id": self.decision_id,
            "applicant_id": self.applicant_id,
            "reference": self.reference,
            "model": self.version.name,
            "version": self.version.number,
            **vars(self.decided),
            "warnings": self.warnings,
        }

    def body(self, reader: Caller | None = None, *, explain: bool) -> dict[str, Any]:
        """The API's whole `Decision` or `Explanation`, in dataclasses."""
        followed = self._followed
        explainer = self.version.explainer
        if not explain:
            return vars(explainer.decided(followed)) | self.head()
        return vars(explainer.explained(followed, WatchedEffort())) | self.head() | {"fairness": self._fairness(reader)}

    def json(self, reader: Caller | None, fields: Fields, *, explain: bool) -> bytes:
        """Some fields of `body`, as JSON. No other is worked out."""
        followed = self._followed
        version = self.version
        body = self.head()
        if "derived" in fields:
            body["derived"] = version.decider.derivation.by_name(followed.values)
        if "path" in fields or "parts" in fields or "rule" in fields:
            body |= self._of_routes(fields, explain=explain)
        if explain:
            body |= version.explainer.explanation(followed, fields, WatchedEffort())
            body["fairness"] = self._fairness(reader) if "fairness" in fields else None
        return orjson.dumps({name: body[name] for name in fields})

    @property
    def _followed(self) -> Followed:
        assert self.followed is not None
        return self.followed

    def _of_routes(self, fields: Fields, *, explain: bool) -> dict[str, orjson.Fragment]:
        """The fields that are put together from the row's route through each tree."""
        followed = self._followed
        known = route_texts(self.version)
        if explain:
            texts = [known.explained(route, followed.answer.output) for route in followed.routes]
        else:
            texts = list(map(known.plain, followed.routes))
        written = {"parts": orjson.Fragment(parts_json(texts))}
        if "path" in fields:
            written["path"] = orjson.Fragment(path_json(texts, each_as_json(followed.values)))
        if "rule" in fields:
            written["rule"] = orjson.Fragment(as_list([text.rule for text in texts]))
        return written

    def _fairness(self, reader: Caller | None) -> object:
        """What an explanation says of protected attributes. Only a `reader` who may audit is told of the groups."""
        version = self.version
        if (blocks := _fairness.get(version)) is None:
            blocks = FairnessBlocks(version.content.fairness, version.model, version.decider.policy.derived)
            _fairness[version] = blocks
        followed = self._followed
        may_audit = reader is not None and reader.may("auditor")
        return blocks.of([route.features for route in followed.routes], followed.answer.segment, with_groups=may_audit)


def decide(version: Version, features: Mapping[str, Any]) -> tuple[Followed, list[Notice]]:
    """Decide on one applicant's features, and give the way to the verdict with all its warnings."""
    reader = reader_of(version)
    followed = version.explainer.follow(reader.read(features))
    return followed, [*followed.verdict.warnings, *reader.unknown(features)]
