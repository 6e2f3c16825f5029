"""Choosing a tree: pruning, cross-validation, the automatic search and cutoffs."""
