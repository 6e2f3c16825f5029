"""What is sent to edit a version, and what comes back."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.kit.feedback import Notice
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.trees import NodeSplit
from whytree.service.examples import EDIT_EXAMPLE
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.registry.schemas import Concern

MOST_CHANGES = 200
MOST_ROUNDS = 50


class EditRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [EDIT_EXAMPLE]})

    tables: dict[Text, Table | None] = Field(
        {}, max_length=MOST_CHANGES, description="For a scorecard: by feature, its new table. Null removes it."
    )
    nodes: dict[int, NodeSplit | None] = Field(
        {}, max_length=MOST_CHANGES, description="For a tree: by node, its new split. Null makes it a leaf."
    )
    then: list[dict[int, NodeSplit | None]] = Field(
        [],
        max_length=MOST_ROUNDS,
        description="Further rounds like `nodes`, each of which numbers the nodes as the round before left them.",
    )
    reason: Text = Field("", description="Why. It is kept with the version, and only a preview may leave it out.")
    preview: bool = Field(False, description="Measure the edit, and store no version.")

    @model_validator(mode="after")
    def _few_enough(self) -> Self:
        if sum(map(len, self.rounds)) > MOST_CHANGES:
            raise ValueError(f"an edit may change at most {MOST_CHANGES} nodes")
        return self

    @property
    def rounds(self) -> list[dict[int, NodeSplit | None]]:
        """The changes to a tree's nodes, round by round."""
        return [each for each in (self.nodes, *self.then) if each]


class EditJob(EditRequest):
    """An edit as its job stores it, with the version that it starts from."""

    model: str
    version: int


class EditResult(BaseModel):
    model: str
    version: int | None = Field(description="Null for a preview.")
    warnings: list[Notice]
    concerns: list[Concern] = Field(description="The new version's readiness. A preview has those of the model itself.")
    before: Metrics | None = Field(description="The test metrics of the version that was edited, if it has test rows.")
    after: Metrics | None
