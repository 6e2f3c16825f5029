"""A version in memory, ready to decide."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Row

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.models.model import Model
from whytree.core.policy.document import fingerprint, model_fingerprint, to_document
from whytree.core.policy.policy import Decider
from whytree.core.schema.formulas import Formula, parts_behind
from whytree.service.kit.database.database import now
from whytree.service.registry.content import FORMAT_VERSION, Content, Draft, VersionFile, without_unused_labels


@dataclass(frozen=True, eq=False)
class Version:
    """One numbered version of a model: what decides, and all that was stored with it."""

    name: str
    number: int
    decider: Decider
    content: Content
    fingerprint: str
    sha256: str  # of the document as it was read, whatever its row claims
    created_at: datetime
    created_by: str
    imported: bool

    @property
    def model(self) -> Model:
        return self.decider.model

    @property
    def reference(self) -> str:
        """How a request names it, such as `loans@3`."""
        return f"{self.name}@{self.number}"

    @cached_property
    def model_fingerprint(self) -> str:
        return model_fingerprint(self.decider)

    @cached_property
    def fixed_formulas(self) -> dict[str, Formula]:
        """The formulas that no revision can change: those that the model learned from, or that chose its rows."""
        formulas = self.decider.policy.derived
        tested = [condition.feature for condition in self.content.where]
        fixed = {*self.decider.model_formulas, *tested}.union(*(parts_behind(name, formulas) for name in tested))
        return {name: formula for name, formula in formulas.items() if name in fixed}

    @cached_property
    def explainer(self) -> Explainer:
        content = self.content
        return Explainer(self.decider, content.feature_info, content.protected, content.wording, content.guidance)


def unpublished(name: str, draft: Draft) -> Version:
    """A draft as version 0 of the model `name`, so that it can be examined before it is stored."""
    decider = draft.decider
    return Version(
        name, 0, decider, draft.content, fingerprint(decider), "", now(), "", imported=draft.held_out is None
    )


def write_document(draft: Draft) -> VersionFile:
    """A draft in its stored form."""
    model = to_document(draft.decider)
    return VersionFile(
        format="whytree-version",
        format_version=FORMAT_VERSION,
        fingerprint=fingerprint(draft.decider),
        model=model,
        content=without_unused_labels(draft.content, model),
        favorable_when_referred=draft.decider.policy.favorable_when_referred,
    )


def read_version(row: Row[Any]) -> Version:
    """The version in a row of `model_versions`. Raises ValueError if its document is damaged."""
    file = VersionFile.model_validate_json(row.document)
    return Version(
        row.model,
        row.version,
        file.decider(),
        file.content,
        file.fingerprint,
        hashlib.sha256(row.document).hexdigest(),
        row.created_at,
        row.created_by,
        imported=row.held_out is None,
    )
