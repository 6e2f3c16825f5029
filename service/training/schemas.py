"""What is sent to start a training."""

from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, Field, StrictBool, StrictFloat, StrictInt, field_validator

from whytree.core.learn.editing.tables import Table
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.fit import Tune
from whytree.core.learn.selection.instability import MOST_RESAMPLES
from whytree.core.models.model import Family, Task
from whytree.core.models.points import Points
from whytree.core.policy.rules import MOST_LISTED, RuleCondition
from whytree.core.schema.columns import Label
from whytree.service.building.policy import PolicyRequest, no_switches
from whytree.service.examples import TRAIN_EXAMPLE
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.registry.content import GivenDirection, OutOfTime
from whytree.service.registry.names import ModelName

DEFAULT_TEST_FRACTION = 0.2
_MOST_CONDITIONS = 50

ListedValues: TypeAlias = Annotated[list[StrictBool | StrictInt | StrictFloat | Text], Field(max_length=MOST_LISTED)]


class Resampling(Body):
    resamples: int = Field(30, ge=1, le=MOST_RESAMPLES, description="How many bootstrap resamples. Each costs one fit.")


class TrainRequest(PolicyRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    model: ModelName = Field(description="The name under which the version is stored.")
    dataset: Text = Field(description="The ID of an uploaded data set.")
    target: Text = Field(description="The column to predict.")
    labels: dict[Text, ListedValues] | None = Field(
        None,
        max_length=1000,
        description="By class, the target's values that it stands for. Rows with a value under `ignore` are left out.",
        examples=[{"good": ["Fully Paid"], "bad": ["Charged Off", "Default"], "ignore": ["Current"]}],
    )
    where: list[RuleCondition] = Field(
        [],
        max_length=_MOST_CONDITIONS,
        description="Conditions, as in a rule, that a training or test row must meet.",
        examples=[[{"feature": "issued_on", "operator": "<", "operand": "2024-01-01"}]],
    )
    task: Task | None = Field(None, description="Inferred from the target if absent.")
    family: Family = Field(
        "tree", description="A scorecard is a sum of small trees, for two classes and a `favorable`."
    )
    features: list[Text] | None = Field(
        None, description="By default, all but the target, weight, identifiers, and columns that are or look protected."
    )
    exclude: list[Text] = Field([], description="Columns that are no features.")
    protected: list[Text] = Field([], description="Kept for audits, and withheld unless also named in `features`.")
    bands: dict[Text, list[int | float | Text]] = Field(
        {}, description="For a protected number or date, the edges of its groups in explanations and audits."
    )
    favorable: Label | None = Field(None, description="The label that is good for the applicant. Never guessed.")
    weight: Text | None = Field(None, description="A column of sample weights.")
    params: Params | None = Field(None, description="Grow exactly so. If absent, the search is automatic.")
    tune: Tune | None = Field(None, description="A grid to search, or settings of the automatic search.")
    points: Points | None = Field(None, description="A scorecard's scale.")
    tables: dict[Text, Table | None] = Field(
        {},
        max_length=1000,
        description="By feature, the table that a scorecard must keep. Null leaves the feature out.",
    )
    monotonic: dict[Text, GivenDirection] = Field(
        {}, description="Of the favorable probability, or the predicted value. `none` has no direction learned."
    )
    test_fraction: float | None = Field(None, ge=0, lt=1, description="0.2 by default; 0 trains on all rows.")
    test_dataset: Text | None = Field(None, description="A data set to test on, in place of held-out rows.")
    test_from: OutOfTime | None = Field(None, description="Test on the rows from a date on, and train on the rest.")
    seed: int = Field(0, ge=0, lt=2**32, description="Fixes every random choice.")
    instability: Resampling | None = Field(None, description="Refit on resamples, and report what changes.")
    promote: bool = Field(
        False,
        description="Make the new version `production`. A model's first is, unless it has a leak or approves nobody.",
    )

    @field_validator("params", "points", "test_fraction", "seed", mode="before")
    @classmethod
    def _no_switches(cls, given: Any) -> Any:
        return no_switches(given)
