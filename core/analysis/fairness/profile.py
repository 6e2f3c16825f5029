"""The fairness block of an explanation: worked out once at training, and only looked up afterwards."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from whytree.core.analysis.fairness.groups import Edge, group_anyhow
from whytree.core.analysis.fairness.proxies import find_proxies
from whytree.core.analysis.statistics.bins import sample_rows
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError
from whytree.core.models.model import Model
from whytree.core.schema.columns import Column
from whytree.core.schema.formulas import Formula, parts_behind

_BLOCKS_KEPT = 4096
FEWEST_SHOWN = 10


@dataclass(frozen=True)
class ProxyUse:
    """A feature that reveals a protected attribute. `strength` is a held-out AUC."""

    feature: str
    attribute: str
    strength: float


@dataclass(frozen=True)
class GroupProfile:
    attribute: str
    group: str
    share: float  # of the training rows
    by_leaf: list[int]  # its training rows in each of `Model.bands`


@dataclass(frozen=True)
class FairnessProfile:
    protected: list[str] = field(default_factory=list)
    bands: dict[str, list[Edge]] = field(default_factory=dict)  # those given at training: the default of audits
    proxies: list[ProxyUse] = field(default_factory=list)  # those that the tree uses, strongest first
    groups: list[GroupProfile] = field(default_factory=list)


@dataclass(frozen=True)
class LeafGroup:
    """A group's training rows in one leaf or band of scores, as a count and a share, beside its share of them all.

    `count` and `share` are null where they could single out a few people: in a group of under 10 rows, and in the
    next smallest until subtraction gives none of them away.
    """

    attribute: str
    group: str
    count: int | None
    share: float | None
    overall_share: float


@dataclass(frozen=True)
class LeafFairness:
    """The protected attributes and proxies on an applicant's path, and the groups of training rows in their leaf.

    An attribute is on the path too if a formula on the path uses it. All of this is worked out at training.
    """

    protected_on_path: list[str]
    proxies_on_path: list[ProxyUse]
    groups: list[LeafGroup]


def fairness_profile(
    model: Model,
    X: Floats,
    attributes: Sequence[tuple[Column, Floats]],
    *,
    bands: Mapping[str, Sequence[Edge]] | None = None,
    seed: int = 0,
) -> FairnessProfile:
    """Find a new model's proxies, and count each group's training rows in each leaf or band of scores.

    `X` is the training rows, and `attributes` their protected columns. Proxies are measured on a sample.
    """
    if not attributes:
        return FairnessProfile()
    given = {name: list(edges) for name, edges in (bands or {}).items()}
    groupings = [group_anyhow(column, values, given.get(column.name)) for column, values in attributes]
    sample = sample_rows(len(X), seed)
    sampled = [replace(grouping, positions=grouping.positions[sample]) for grouping in groupings]
    found = find_proxies(model, X[sample], sampled, features=model.used_features, seed=seed)
    proxies = [
        ProxyUse(proxy.feature, grouping.name, proxy.strength)
        for grouping, candidates in zip(groupings, found, strict=True)
        for proxy in candidates
        if proxy.is_proxy and proxy.strength is not None
    ]
    segments = model.apply(X)
    groups = [
        GroupProfile(grouping.name, label, len(rows) / len(X), model.count_by_band(segments[rows]).tolist())
        for grouping in groupings
        for label, rows in zip(grouping.labels, grouping.members(), strict=True)
    ]
    names = [grouping.name for grouping in groupings]
    return FairnessProfile(names, given, sorted(proxies, key=lambda proxy: -proxy.strength), groups)


class FairnessBlocks:
    """Gives the fairness block of each of a model's explanations, which many applicants share.

    A protected column is on the path too if one of `formulas` that is on it uses that column.
    """

    def __init__(self, profile: FairnessProfile, model: Model, formulas: Mapping[str, Formula] | None = None) -> None:
        self._profile = profile
        self._model = model
        notable = {*profile.protected, *(proxy.feature for proxy in profile.proxies)}
        self._behind = {
            at: {column.name, *parts_behind(column.name, formulas or {})} for at, column in enumerate(model.columns)
        }
        self._notable = [(at, tree) for at, tree in model.tree_of.items() if not notable.isdisjoint(self._behind[at])]
        self._block = lru_cache(_BLOCKS_KEPT)(self._work_out)

    def of(self, tested: Sequence[Collection[int]], segment: int, *, with_groups: bool = True) -> LeafFairness:
        """The block for an applicant in `segment`, whose path through each tree tested these features."""
        return self._block(tuple([at for at, tree in self._notable if at in tested[tree]]), segment, with_groups)

    def _work_out(self, tested: tuple[int, ...], segment: int, with_groups: bool) -> LeafFairness:
        profile = self._profile
        features = [*tested, *(slope.feature for slope in self._model.slopes(segment))]
        on_path = {self._model.columns[feature].name for feature in features}
        behind = {name for feature in features for name in self._behind[feature]}
        return LeafFairness(
            protected_on_path=[name for name in profile.protected if name in behind],
            proxies_on_path=[proxy for proxy in profile.proxies if proxy.feature in on_path],
            groups=self._groups(int(self._model.band_of(segment))) if with_groups else [],
        )

    def _groups(self, band: int) -> list[LeafGroup]:
        groups = []
        for attribute in self._profile.protected:
            own = [group for group in self._profile.groups if group.attribute == attribute]
            counts = [group.by_leaf[band] for group in own]
            for group, count in zip(own, _suppressed(counts), strict=True):
                share = count / sum(counts) if count else count
                groups.append(LeafGroup(attribute, group.group, count, share, group.share))
        return groups


def _suppressed(counts: list[int]) -> list[int | None]:
    """Hide each small count, and the next smallest until the leaf's size no longer gives the hidden ones away."""
    hidden: list[int] = []
    for at in sorted(range(len(counts)), key=counts.__getitem__):
        exposed = bool(hidden) and (len(hidden) == 1 or sum(counts[other] for other in hidden) < FEWEST_SHOWN)
        if counts[at] < FEWEST_SHOWN or exposed:
            hidden.append(at)
    return [None if at in hidden else count for at, count in enumerate(counts)]


def check_profile(profile: FairnessProfile, model: Model) -> None:
    """Refuse an imported profile that does not belong to `model`."""
    for group in profile.groups:
        fits = len(group.by_leaf) == len(model.bands) and all(0 <= count < 2**53 for count in group.by_leaf)
        if not fits or group.attribute not in profile.protected:
            raise InputError(f"The fairness profile of {group.attribute!r} does not fit the tree.")
