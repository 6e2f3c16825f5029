"""Deciding every row of a data set."""
