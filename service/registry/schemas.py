"""How the API describes models, versions and aliases."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.export.nodes import Node
from whytree.core.kit.feedback import Notice
from whytree.core.learn.exact import FeatureSplit
from whytree.core.models.model import Family, Task
from whytree.core.models.points import Points
from whytree.core.policy.grades import Grade
from whytree.core.policy.rules import Rule
from whytree.core.schema.columns import Column, Label
from whytree.core.schema.formulas import Formula
from whytree.service.kit.http.schemas import Body, GivenReason
from whytree.service.registry.content import Input, Report, Scores, Setup
from whytree.service.registry.names import VersionNumber

TreeFormat = Literal["json", "text", "dot", "svg", "sql", "pmml", "onnx"]


class AliasChange(BaseModel):
    alias: str
    version: int | None = Field(description="Null when the alias was removed.")
    previous_version: int | None
    changed_at: datetime
    changed_by: str
    reason: str | None = None


class ModelSummary(BaseModel):
    name: str
    latest_version: int
    aliases: dict[str, int]
    approvals: int = Field(description="How many a change of production needs. 0 unless it is under change control.")
    created_at: datetime


class ModelDetail(ModelSummary):
    history: list[AliasChange] = Field(description="Every change of an alias, newest first.")


class AliasTarget(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: VersionNumber
    previous_version: VersionNumber | None = Field(
        None, description="If sent, the alias moves only from this version, or with null only if it is not set."
    )
    reason: GivenReason | None = Field(None, description="Kept in the history. A rollback under control needs one.")


class VersionSummary(BaseModel):
    model: str
    version: int
    aliases: list[str]
    task: Task
    target: str
    family: Family
    trees: int
    splits: int
    leaves: int
    depth: int
    fingerprint: str = Field(description="A hash of what decides. Equal trees have equal fingerprints.")
    metrics: Scores
    alternative_to: int | None
    revised_from: int | None = None
    edited_from: int | None = None
    imported: bool = Field(description="An imported version's training rows are not on this server.")
    created_at: datetime
    created_by: str


class VersionDetail(Report, Setup, VersionSummary):
    sha256: str = Field(description="A hash of the whole version, as it is stored.")
    has_rows: bool = Field(
        description="False if it was imported, or its data set was deleted. Node splits, alternatives, and audits and "
        "comparisons on its test rows need the rows. Decisions and explanations do not."
    )
    features: list[str] = Field(description="What a request for a decision must send.")
    columns: list[Column]
    default_labels: dict[str, str] = Field(description="What an applicant is told for each column that has no label.")
    classes: list[Label]
    favorable: Label | None
    cutoff: float | None
    refer_from: float | None
    derived: dict[str, str] = Field(description="Each derived field's formula. A request may not send these.")
    rules: list[Rule]
    grades: list[Grade]
    points: Points | None = Field(description="A scorecard's scale.")
    cutoff_score: int | None = Field(description="In a scorecard, the lowest score that is favorable.")
    refer_score: int | None = Field(description="In a scorecard with a refer band, the lowest score in it.")


class Concern(BaseModel):
    """One thing that a person should weigh before a version goes live."""

    code: str = Field(examples=["target_leak"])
    feature: str | None = Field(description="The column that it is about, if it is about just one.")
    features: list[str] = Field(description="Every column that it is about.")
    blocking: bool
    text: str = Field(description="What was found, and the remedy.")


class Published(BaseModel):
    model: str
    version: int
    warnings: list[Notice]
    concerns: list[Concern] = Field(description="Its readiness, as it stood just before any promotion.")


class JsonPolicy(BaseModel):
    inputs: dict[str, Input]
    derived: dict[str, Formula] = Field(
        description="Each comes after any that it uses, and is missing if a part is one of its `codes`."
    )
    cutoff: float | None
    refer_from: float | None
    refer_score: int | None
    rules: list[Rule]
    grades: list[Grade] = Field(description="The best comes first.")


class JsonNodes(BaseModel):
    nodes: list[Node]


class JsonTree(JsonNodes):
    policy: JsonPolicy


class JsonScorecard(BaseModel):
    base_points: int = Field(description="With the `points` of one leaf in each tree, they make the score.")
    trees: list[JsonNodes]
    points: Points
    cutoff_score: int | None = Field(description="The lowest score that is favorable.")
    policy: JsonPolicy


class NodeSplits(BaseModel):
    node: int
    items: list[FeatureSplit]
    next: None = None
