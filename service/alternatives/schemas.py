"""What is sent to start a search, and what comes back."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from whytree.core.analysis.fairness.figures import THRESHOLD, Verdict
from whytree.core.analysis.fairness.groups import Edge
from whytree.core.analysis.fairness.proxies import Proxy
from whytree.core.analysis.statistics.intervals import Interval
from whytree.core.kit.feedback import Notice
from whytree.core.learn.alternatives.inputs import Recipe
from whytree.core.learn.alternatives.standing import GroupRate, Standing, Trial
from whytree.core.learn.selection.automatic import MOST_LEAVES
from whytree.service.kit.http.schemas import Body, Text
from whytree.service.populations.schemas import Bands, GroupName, Seed, Threshold
from whytree.service.registry.archive import ArchivedDocument

MOST_GROUPS = 10


class SearchRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"model": "loans", "attribute": "sex"}]})

    model: Text = Field(description="The baseline: a version with two classes, a favorable label and test rows.")
    attribute: Text = Field(description="The column of its data set whose gap is to be narrowed.")
    bands: dict[Text, Bands] = Field({}, description="As in an audit. Default: those given at training.")
    reference: dict[Text, GroupName] = Field({}, description="As in an audit. It changes only how ratios are shown.")
    groups: list[GroupName] | None = Field(
        None,
        min_length=2,
        max_length=MOST_GROUPS,
        description="Those to bring together. Default: the largest ten that have 30 training rows and 2% of them.",
    )
    threshold: Threshold = THRESHOLD
    targets: list[Annotated[float, Field(gt=0, lt=1)]] | None = Field(
        None,
        min_length=1,
        max_length=8,
        description="The parities to aim at. Default: halfway to the threshold, the threshold, and three beyond it.",
    )
    max_leaves: int | None = Field(None, ge=2, le=MOST_LEAVES, description="Default: the baseline's, and at least 16.")
    rate_tolerance: float = Field(
        0.01, gt=0, le=0.5, description="How far the favorable rate on training rows may be from the baseline's."
    )
    max_accuracy_loss: float = Field(
        0.1, ge=0, le=1, description="How far a candidate's validation accuracy may be below the best trial's."
    )
    seed: Seed = Field(0, description="For the validation rows, the teachers and the proxies' folds.")


class SearchSettings(BaseModel):
    """Those in effect, with the defaults filled in."""

    bands: list[Edge] | None
    groups: list[str]
    threshold: float
    targets: list[float] = Field(description="Those that the baseline does not already reach on its training rows.")
    max_leaves: int
    min_samples_leaf: int
    favorable_rate: float = Field(description="The baseline's, on its training rows.")
    rate_tolerance: float
    max_accuracy_loss: float
    seed: int


class Contender(BaseModel):
    """A stored version, measured on the baseline's test rows.

    A candidate's probabilities always estimate the outcome, with no penalty in them. `max_leaves` bounds its tree in
    place of the baseline's `max_depth`, and the baseline's `class_weight` does not apply. Training with its `params`
    does not reproduce it, but the same search does. Parity is often cheaper at a lower favorable rate, so candidates
    tend to the low end of `rate_tolerance`.
    """

    version: int
    description: str
    recipe: Recipe | None = Field(description="Null for the baseline.")
    leaves: int
    relabelled_leaves: int = Field(description="Those whose decision is not the one that the cutoff gives.")
    group: str = Field(description="The group farthest from the reference. `impact_ratio` is its ratio.")
    impact_ratio: float | None
    impact_ratio_interval: Interval | None
    parity: float | None = Field(description="The lowest group's favorable rate over the highest's.")
    parity_interval: Interval | None
    verdict: Verdict = Field(description="On `parity`.")
    favorable_rate: float | None
    accuracy: float | None
    accuracy_change: float = Field(description="From the baseline's accuracy.")
    accuracy_change_interval: Interval
    auc: float | None
    groups: list[GroupRate]
    proxies: list[Proxy] = Field(description="The proxies for the attribute that its splits use.")


class SearchResult(BaseModel):
    """The result of a search's job."""

    search: str = Field(description="The ID of the whole record.")
    baseline: Contender
    candidates: list[Contender]
    warnings: list[Notice]


class SearchSummary(ArchivedDocument):
    attribute: str
    reference: str
    settings: SearchSettings
    versions: list[int] = Field(description="The candidates' version numbers.")


class SearchRows(BaseModel):
    training: int
    validation: int = Field(description="Of the training rows, those set aside to choose by.")
    test: int


class Search(SearchSummary):
    rows: SearchRows
    baseline: Contender
    candidates: list[Contender] = Field(description="From the mildest to the nearest parity. None is promoted.")
    baseline_validation: Standing = Field(description="The baseline learned from these rows, which flatters it.")
    trials: list[Trial] = Field(
        description="All that was tried. A trial's `outcome` is `chosen` if it was stored as a version; `outdone` "
        "if it was sound, but not the best for any target; `no_narrower` if its parity on the "
        "validation rows was no better than the baseline's; `missed_target` if the whole interval of "
        "that parity was below its target; `too_costly` if it lost more than `max_accuracy_loss`; "
        "`infeasible` if no decisions were found that keep the target and the rate; or `lost_in_refit` "
        "if it was chosen, but was infeasible or 5 points less accurate when made again from all the "
        "training rows."
    )
    warnings: list[Notice]
