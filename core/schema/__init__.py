"""Columns, and how a value that a person typed is read."""
