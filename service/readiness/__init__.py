"""Readiness: the one list of what a person should weigh before a version goes live."""
