"""The quickest way to put a feature right, which depends on the kind of version."""

from typing import NamedTuple

from whytree.service.registry.version import Version


class Cures(NamedTuple):
    """Clauses that a remedy names in braces, such as `{remove}`."""

    remove: str
    remove_leak: str  # a leak crowds other features out, so training again may do better than an edit
    direct: str
    place_blank: str
    guard_blank: str
    thicken: str

    def fill(self, remedy: str) -> str:
        """The remedy with its clauses. One that is named with a capital, such as `{Remove}`, starts a sentence."""
        clauses = self._asdict()
        return remedy.format(**clauses, **{name.capitalize(): words.capitalize() for name, words in clauses.items()})


_BY_TRAINING = Cures(
    remove="train again without it",
    remove_leak="train again without it",
    direct="set a direction and train again",
    place_blank="train again with the automatic search and its safeguards",
    guard_blank="refer a blank by a rule",
    thicken="ask for larger leaves, or train again with the automatic search and its safeguards",
)
_IN_ITS_OWN_TOOL = Cures(
    remove="build it again without that column, and import the result",
    remove_leak="build it again without that column, and import the result",
    direct="constrain its direction in the tool that made it, and import it again",
    place_blank="refer a blank by a rule",
    guard_blank="refer a blank by a rule",
    thicken="prune it in the tool that made it, and import it again",
)
_OF_A_TREE = _BY_TRAINING._replace(
    direct="edit the nodes that split on it, or set a direction and train again",
    thicken="edit the tree to prune such leaves, or train again with the automatic search and its safeguards",
)
_OF_A_CARD = Cures(
    remove="edit the scorecard to remove its table",
    remove_leak="train again without it, or edit the scorecard to remove its table",
    direct="edit the table to set a direction",
    place_blank="edit the table to give missing values the worst points",
    guard_blank="edit the table to give a blank fewer points, or refer it by a rule",
    thicken="edit the scorecard to merge such bands into their neighbours",
)


def cures_for(version: Version, feature: str | None = None) -> Cures:
    """What to advise for a version. No edit helps if it came without its rows, or does not use that `feature`."""
    model = version.model
    is_unused = feature is not None and all(model.columns[at].name != feature for at in model.used_features)
    if version.content.report.source:
        return _IN_ITS_OWN_TOOL
    if version.imported or is_unused:
        return _BY_TRAINING
    return _OF_A_CARD if model.card else _OF_A_TREE
