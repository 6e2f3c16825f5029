"""Groups that are known only as a column of probabilities for each."""

from collections.abc import Iterator, Mapping

import numpy as np

from whytree.core.analysis.fairness.groups import EstimatedGrouping, estimate_groups
from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice
from whytree.service.kit.errors import Invalid
from whytree.service.populations.sources import LoadedPopulation

Probabilities = Mapping[str, Mapping[str, str]]
"""By attribute and group, the name of a column."""

_ROUNDING = 0.005 - 1e-9  # what a probability that was written to two places may have gained


def probability_columns(probabilities: Probabilities) -> list[str]:
    """The names of all the columns of probabilities, each once."""
    return list(dict.fromkeys(column for groups in probabilities.values() for column in groups.values()))


def estimated_groupings(probabilities: Probabilities, loaded: LoadedPopulation) -> list[EstimatedGrouping]:
    """The groups of each estimated attribute, refusing numbers that are no probabilities."""
    groupings = []
    for name, groups in probabilities.items():
        columns = list(groups.values())
        shares = np.array([loaded.probabilities[column] for column in columns]).T
        _check(name, columns, shares, loaded)
        groupings.append(estimate_groups(name, list(groups), shares))
        if not groupings[-1].sizes().any():
            detail = f"The probabilities of {name} add up to nobody. Send {', '.join(columns)} with each applicant."
            raise Invalid("bad_probabilities", detail, f"probabilities.{name}")
    return groupings


def _check(name: str, columns: list[str], shares: Floats, loaded: LoadedPopulation) -> None:
    field = f"probabilities.{name}"
    if len(set(columns)) < len(columns):
        raise Invalid("repeated_column", f"{field} names one column for two groups. Give each its own.", field)
    if (outside := np.argwhere((shares < 0) | (shares > 1))).size:
        row, at = outside[0].tolist()
        detail = f"In {loaded.name_row(row)}, {columns[at]!r} is {shares[row, at]:.15g}."
        raise Invalid("bad_probabilities", f"{detail} A probability lies from 0 to 1.", field)
    totals = np.nansum(shares, axis=1)
    if (over := np.flatnonzero(totals > 1 + _ROUNDING * len(columns))).size:
        detail = f"In {loaded.name_row(int(over[0]))}, the probabilities of {name} add up to {totals[over[0]]:.4g}."
        raise Invalid("bad_probabilities", f"{detail} Nobody is in two groups, so they may add up to 1 at most.", field)


def unplaced_rows(grouping: EstimatedGrouping) -> Iterator[Notice]:
    """A warning about any rows that are in none of the groups."""
    if count := np.count_nonzero(~grouping.shares.any(axis=1)):
        message = f"Rows with no probability for any group of {grouping.name} are in none of them: {count:,}."
        yield Notice("no_probabilities", message, grouping.name)
