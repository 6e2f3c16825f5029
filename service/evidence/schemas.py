"""A version's characteristics, as the API gives them."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.learn.editing.evidence import Characteristic
from whytree.service.examples import CHARACTERISTICS_EXAMPLE

Strength: TypeAlias = Literal["negligible", "weak", "medium", "strong", "very strong"]


@dataclass(frozen=True)
class FeatureEvidence(Characteristic):
    """One feature's bands. `used` says whether the model tests it, and `strength` words its information value."""

    used: bool
    strength: Strength


class Correlation(BaseModel):
    features: tuple[str, str]
    correlation: float = Field(description="Spearman's. Unordered categories are ranked by weight of evidence.")


class Characteristics(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [CHARACTERISTICS_EXAMPLE]})

    items: list[FeatureEvidence] = Field(description="Every feature, from the highest information value down.")
    correlations: list[Correlation] = Field(description="The ten strongest, of either sign.")
