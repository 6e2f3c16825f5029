"""Several columns for one attribute, as a mortgage file has for race. One of them speaks for the rest."""

from collections.abc import Collection, Sequence

from whytree.core.analysis.fairness.groups import EstimatedGrouping, Grouping
from whytree.core.learn.inputs.protected import attribute_in_categories
from whytree.core.schema.ages import age_form
from whytree.core.schema.names import protected_attribute_in, says

_NOT_THE_APPLICANTS_OWN = r"co|spouse|partner|second(ary)?|guarantor|observed|source|method"


def attribute_of(name: str, labels: Sequence[str] = ()) -> str:
    """The attribute that a column holds, such as "race", or else the column's own name."""
    if age_form(name):
        return "age"
    return protected_attribute_in(name) or attribute_in_categories(name, labels) or name


def repeated_columns(singles: Sequence[Grouping], asked_for: Collection[str]) -> dict[str, str]:
    """Each column whose attribute another shows better, with that other. Those `asked_for` speak for themselves."""
    by_attribute: dict[str, list[Grouping]] = {}
    for grouping in singles:
        if not isinstance(grouping, EstimatedGrouping):
            by_attribute.setdefault(attribute_of(grouping.name, grouping.labels), []).append(grouping)
    repeats: dict[str, str] = {}
    for groupings in by_attribute.values():
        best = max(groupings, key=_fitness)
        repeats |= {each.name: best.name for each in groupings if each is not best and each.name not in asked_for}
    return repeats


def _fitness(grouping: Grouping) -> tuple[bool, bool, bool, float, int]:
    """How well a column shows its attribute.

    The best has groups to compare, is the applicant's own, sums up the others as `derived_race` does, is stated for
    the most rows, and has the most groups.
    """
    sizes = grouping.sizes()
    stated = sizes[~grouping.set_aside & (sizes > 0)]
    name = grouping.name.lower()
    is_own = not says(grouping.name, _NOT_THE_APPLICANTS_OWN) and not name.startswith(("coapp", "coborr"))
    return len(stated) > 1, is_own, "derived" in name, round(float(stated.sum() / sizes.sum()), 1), len(stated)
