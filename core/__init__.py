"""The mathematics of whytree. What `__all__` lists is public; every other module is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from whytree.core.estimators.scorecards import ScorecardClassifier
    from whytree.core.estimators.trees import TreeClassifier, TreeRegressor

__all__ = ["ScorecardClassifier", "TreeClassifier", "TreeRegressor"]


def __getattr__(name: str) -> type:
    """The estimators load on first use, so that a process which only reads files does not wait for Numba."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "scorecards" if name == "ScorecardClassifier" else "trees"
    return getattr(import_module(f"whytree.core.estimators.{module}"), name)
