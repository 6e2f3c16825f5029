"""The stored form of a version: one JSON document, which is also the export file.

Every field here, and every dataclass that it embeds, is part of that format. A new field needs a default that
suits old documents; any other change needs a new FORMAT_VERSION and a reader for the old one.

Format 2 adds to format 1: codes, learned directions, plausible ranges, what explanation method 2 goes by, rules,
the refer band, the notice's wording, `test_from`, intervals on test metrics, and the errors in the drift baseline;
and for a model from another tool, its source, gaps and precision, splits that list UNSEEN, and parts with no rows.

Format 3 adds to format 2: `favorable` that is true only for an approval, the shares referred and declined in metrics,
weights in the drift baseline, the evidence on each feature, explanation method 3, readings of format 3, and `labels`,
`where`, the account of the sample, and a policy's inputs, derived fields and grades.
"""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Final, Literal, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.fairness.groups import MOST_CATEGORIES
from whytree.core.analysis.fairness.profile import FairnessProfile
from whytree.core.analysis.monitoring.drift import DriftBaseline
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.imports.imported import Origin
from whytree.core.kit.arrays import Bools
from whytree.core.kit.feedback import Notice
from whytree.core.learn.editing.survey import Survey
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.inputs.directions import Direction, Trend
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.inputs.safeguards import Safeguards
from whytree.core.learn.selection.candidates import Selection
from whytree.core.learn.selection.instability import Instability
from whytree.core.learn.selection.pruning import Pruning
from whytree.core.policy.document import ModelDocument, from_document
from whytree.core.policy.policy import Decider
from whytree.core.policy.rules import MOST_LISTED, RuleCondition
from whytree.core.schema.columns import ColumnType, Label, label_key
from whytree.core.schema.reading import Reading
from whytree.service.kit.http.schemas import Text, storable
from whytree.service.registry.sample import Sample

FORMAT_VERSION: Final = 3
GivenDirection: TypeAlias = Literal["increasing", "decreasing", "none"]


class Stored(BaseModel):
    """A part of the stored form. It cannot be changed, and a field that this release does not know is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Letterhead(Stored):
    """The lender's standing text in a notice. Line breaks are kept. Format 1 has these defaults, so they are fixed."""

    heading: Annotated[str, Field(max_length=500), AfterValidator(storable)] = Field(
        "", description="Text at the top of the notice."
    )
    closing: Annotated[str, Field(max_length=2000), AfterValidator(storable)] = Field(
        "", description="Text at its end."
    )


class Input(Stored):
    """A field that rules can test, though the training file lacks it; or more categories of a column that it has."""

    type: ColumnType = Field("categorical", description="What the field holds.")
    values: list[StrictBool | StrictInt | StrictFloat | Text] | None = Field(
        None,
        min_length=1,
        max_length=MOST_LISTED,
        description="A new field's categories, beside which any other is refused; or those to add to a column's.",
    )


class OutOfTime(Stored):
    """The rows from `date` on are the test rows."""

    column: Annotated[str, AfterValidator(storable)] = Field(description="A column of dates.")
    date: datetime.date = Field(description="The first day of the test rows.")


class Setup(Stored):
    """Which rows a version learned from, and the role of each column."""

    dataset: str = Field(description="Empty, as are the next two, if it came from another tool with no data set.")
    dataset_name: str
    dataset_sha256: str
    test_dataset: str | None
    test_dataset_sha256: str | None
    test_fraction: float | None = Field(description="Null when a `test_dataset` or `test_from` was given.")
    test_from: OutOfTime | None = None
    seed: int
    target: str
    labels: dict[str, list[Label]] | None = Field(None, description="The target's values by class, and those ignored.")
    where: list[RuleCondition] = Field([], description="What a training or test row had to meet.")
    sample: Sample | None = Field(None, description="The rows that each step left out. Null before format 3.")
    test_sample: Sample | None = Field(None, description="The same for a `test_dataset`.")
    weight: str | None
    protected: list[str]
    bands: dict[str, list[int | float | str]]
    monotonic: dict[str, GivenDirection]
    feature_info: dict[str, FeatureInfo]
    notice: Letterhead = Letterhead()
    inputs: dict[str, Input] = {}

    @property
    def datasets(self) -> list[str]:
        return [id for id in (self.dataset, self.test_dataset) if id]

    @property
    def defines_sample(self) -> bool:
        """Whether the analyst chose which rows count, by `labels` or `where`."""
        return self.labels is not None or bool(self.where)

    def known_outcomes(self, classes: Sequence[Label]) -> list[str]:
        """All that an outcome may be: the model's classes, and any values that `labels` lists."""
        listed = [value for values in (self.labels or {}).values() for value in values]
        return list(dict.fromkeys(map(label_key, [*classes, *listed])))


class Scores(Stored):
    train: Metrics
    test: Metrics | None = Field(description="Null when no rows were held out.")


class Source(Stored):
    """The file of a model that no server trained."""

    origin: Origin
    application: str | None = Field(description="The program that wrote it, in its own words.")
    sha256: str


class Edit(Stored):
    """One edit by hand, which made a version."""

    edited_from: int
    edited_by: str
    edited_at: datetime.datetime
    reason: str
    changes: list[str] = Field(description="Each change, in words.")
    before: dict[str, float] = Field(description="The main test metrics. Empty if there are no test rows.")
    after: dict[str, float]


class Method(Stored):
    """How the tree was grown, chosen and turned into decisions."""

    params: Params = Field(description="The defaults, and no account of the model, if it has a `source`.")
    source: Source | None = None
    directions: dict[str, Direction] = Field({}, description="Every constraint in force, given or learned.")
    safeguards: Safeguards | None = Field(None, description="Null unless they limited the model's shape.")
    selection: Selection | None = None
    pruning: Pruning | None = None
    instability: Instability | None = None
    costs: dict[str, float] | None = None
    approval_rate: float | None = Field(None, description="As asked for. `favorable_rate` is the rate reached.")
    default_cutoff: bool = Field(False, description="Whether the cutoff was chosen to pass the favorable share.")
    alternative_to: int | None = Field(None, description="The baseline version, if a search for alternatives made it.")
    search: str | None = Field(None, description="The ID of that search.")
    revised_from: int | None = Field(None, description="The version whose model this one has, if it is a revision.")
    edited_from: int | None = Field(None, description="The version whose model was edited by hand to give this one.")
    edits: list[Edit] = Field([], description="Every edit since the model was trained, the earliest first.")
    tables: dict[str, Table | None] = Field({}, description="The analyst's tables, as a training request takes them.")
    warnings: list[Notice] = []


class Report(Method):
    favorable_rate: float | None = Field(description="The share of training rows that are approved.")
    metrics: Scores
    importances: dict[str, float]
    codes: dict[str, list[int | float]] = Field({}, description="By feature, the values that are not amounts.")
    trends: dict[str, Trend] = Field({}, description="By number or date, how the favorable outcome moves with it.")


class Content(Setup):
    """All of a version but its model."""

    readings: dict[str, Reading]
    wording: Wording
    guidance: Guidance = Guidance()
    fairness: FairnessProfile
    drift: DriftBaseline
    report: Report
    evidence: Survey | None = None  # only with good and bad rows. It names no category that the model does not

    @property
    def directions(self) -> dict[str, Direction]:
        """Format 1 has only those that were given."""
        return {name: given for name, given in self.monotonic.items() if given != "none"} | self.report.directions


def without_unused_labels(content: Content, model: ModelDocument) -> Content:
    """The content, less the labels of unused columns. A version is kept for ever, and those may be people's names."""
    features = {column.name for column in model.columns}
    features |= {name for name, reading in content.readings.items() if reading.declared or reading.only_labels}
    groups = {(group.attribute, group.group) for group in content.fairness.groups}
    groups |= {(column.name, label) for column in model.rule_columns for label in column.categories}

    def kept(name: str, labels: tuple[str, ...]) -> tuple[str, ...]:
        if name in features or name == content.target or (name in content.protected and len(labels) <= MOST_CATEGORIES):
            return labels
        return tuple(label for label in labels if (name, label) in groups)

    readings = {name: replace(each, labels=kept(name, each.labels)) for name, each in content.readings.items()}
    return content.model_copy(update={"readings": readings})


class VersionFile(Stored):
    format: Literal["whytree-version"]
    format_version: Literal[1, 2, 3]
    fingerprint: str
    model: ModelDocument
    content: Content
    favorable_when_referred: bool = True  # as formats 1 and 2 answer, which lack this field

    def decider(self) -> Decider:
        """The model under its policy. Raises ValueError if the document is damaged."""
        read = from_document(self.model)
        return Decider(read.model, replace(read.policy, favorable_when_referred=self.favorable_when_referred))


@dataclass(frozen=True, eq=False)
class Draft:
    """A version that has no number yet."""

    decider: Decider
    content: Content
    held_out: Bools | None  # by row of the data set; None in an imported version, whose rows stayed behind
