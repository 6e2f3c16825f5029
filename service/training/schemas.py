from typing import Any

from pydantic import ConfigDict, Field, field_validator

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.fit import Tune
from whytree.core.learn.selection.instability import MOST_RESAMPLES
from whytree.core.models.model import Task
from whytree.core.schema.columns import Label
from whytree.service.examples import TRAIN_EXAMPLE
from whytree.service.kit.http.schemas import Body, Text, storable
from whytree.service.registry.content import GivenDirection
from whytree.service.registry.names import ModelName

DEFAULT_TEST_FRACTION = 0.2
_LONGEST_WORDING = 1000


class Resampling(Body):
    resamples: int = Field(30, ge=1, le=MOST_RESAMPLES)


class TrainRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    model: ModelName
    dataset: Text = Field(description="The ID of an uploaded data set.")
    target: Text = Field(description="The column to predict.")
    task: Task | None = Field(None, description="Inferred from the target if absent.")
    features: list[Text] | None = Field(
        None, description="By default, all but the target, weight, identifiers, and columns that are or look protected."
    )
    exclude: list[Text] = Field([], description="Columns that are no features.")
    protected: list[Text] = Field([], description="Kept for audits, and withheld unless also named in `features`.")
    bands: dict[Text, list[int | float | Text]] = Field(
        {}, description="For a protected number or date, the edges of its groups in explanations and audits."
    )
    favorable: Label | None = Field(None, description="The label that is good for the applicant. Never guessed.")
    cutoff: float | None = Field(None, description="Favorable when its probability is at least this; 0.5 by default.")
    costs: dict[Text, float] | None = Field(None, description="By true label, the cost of getting such a row wrong.")
    approval_rate: float | None = Field(None, description="Approve as many as the leaves allow, up to this share.")
    weight: Text | None = Field(None, description="A column of sample weights.")
    params: Params | None = Field(None, description="Grow exactly so. If absent, the search is automatic.")
    tune: Tune | None = None
    monotonic: dict[Text, GivenDirection] = Field(
        {}, description="Of the favorable probability, or the predicted value. `none` has no direction learned."
    )
    test_fraction: float | None = Field(None, ge=0, lt=1, description="0.2 by default; 0 trains on all rows.")
    test_dataset: Text | None = Field(None, description="A data set to test on, in place of held-out rows.")
    seed: int = Field(0, ge=0, lt=2**32)
    feature_info: dict[Text, FeatureInfo] = Field({}, description="Wording and limits for explanations, by column.")
    instability: Resampling | None = Field(None, description="Refit on resamples, and report what changes.")
    promote: bool = Field(
        False, description="Make the new version `production`. A model's first is, unless it has a `target_leak`."
    )

    @field_validator("feature_info")
    @classmethod
    def _short_wording(cls, given: dict[str, FeatureInfo]) -> dict[str, FeatureInfo]:
        """This text is repeated in every explanation."""
        for name, info in given.items():
            for option, text in [
                *vars(info).items(),
                *(("codes", text) for pair in (info.codes or {}).items() for text in pair),
            ]:
                if isinstance(text, str) and len(storable(text)) > _LONGEST_WORDING:
                    raise ValueError(f"the {option} of {name!r} is over the limit of {_LONGEST_WORDING:,} characters")
        return given

    @field_validator("params", "cutoff", "costs", "approval_rate", "test_fraction", "seed", mode="before")
    @classmethod
    def _no_switches(cls, given: Any) -> Any:
        """Pydantic would read `"ccp_alpha": true` as 1, which prunes the whole tree away."""
        for name, value in given.items() if isinstance(given, dict) else [("it", given)]:
            if isinstance(value, bool):
                raise ValueError(f"{name} takes a value, not true or false")
        return given
