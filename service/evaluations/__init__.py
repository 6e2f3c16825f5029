"""Evaluations: whether a version still works, and the report that a validator files."""
