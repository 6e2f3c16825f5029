"""Plumbing with no knowledge of trees: array types, errors and progress, compiling, and threads."""
