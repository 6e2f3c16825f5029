"""The mathematics of whytree. What `__all__` lists is public; every other module is internal."""

from whytree.core.estimators import TreeClassifier, TreeRegressor

__all__ = ["TreeClassifier", "TreeRegressor"]
