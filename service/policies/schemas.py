"""What is sent to revise a version or to ask for its cutoffs, and what comes back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ModelWrapValidatorHandler, PrivateAttr, model_validator

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.statistics.cutoffs import CutoffFigures
from whytree.core.analysis.statistics.grades import GradeFigures
from whytree.core.kit.feedback import Notice
from whytree.service.building.policy import PolicyRequest
from whytree.service.kit.http.schemas import Body, Text

_LARGEST_SUM = 1e15


class Revision(PolicyRequest):
    """What is left out is kept, down to the fields of a column's `feature_info` and of `notice`.

    `rules`, `grades`, `inputs` and `derived` each replace all of their kind, but for the formulas that the model
    was trained with. Null removes `refer_from` or `refer_score`, or a field of `feature_info`.
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"cutoff": 0.8, "refer_from": 0.7}]})

    promote: bool = Field(False, description="Make the new version `production`.")
    _fields_given: dict[str, set[str]] = PrivateAttr({})

    @model_validator(mode="wrap")
    @classmethod
    def _note_fields(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Note which fields of each `feature_info` were sent, which a dataclass forgets."""
        revision = validate(given)
        if isinstance(given, dict):
            revision._fields_given = {name: set(info) for name, info in given.get("feature_info", {}).items()}
        return revision

    def feature_info_over(self, kept: Mapping[str, FeatureInfo]) -> dict[str, FeatureInfo]:
        """The `kept` feature info, with the fields that were sent laid over it."""
        merged = dict(kept)
        for name, fields in self._fields_given.items():
            given = {field: getattr(self.feature_info[name], field) for field in fields}
            merged[name] = replace(kept.get(name, FeatureInfo()), **given)
        return merged


# The query of the table of cutoffs: what loans earn and cost, and which rows to count.
class Stakes(Body):
    gain: float | None = Field(None, ge=0, le=_LARGEST_SUM, description="What a good loan earns.")
    loss: float | None = Field(None, ge=0, le=_LARGEST_SUM, description="What a bad loan costs.")
    dataset: Text | None = Field(None, description="Rows with outcomes, in place of the test rows.")


class Cutoffs(BaseModel):
    items: list[CutoffFigures] = Field(description="Ascending. `profit` is null without `gain` and `loss`.")
    grades: list[GradeFigures] = Field(
        description="Under the version's own cutoff, the best first. They count approvals, and referrals apart."
    )
    warnings: list[Notice]
    next: None = None
