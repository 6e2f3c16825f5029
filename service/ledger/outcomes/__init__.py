"""Reporting what really happened after decisions, one at a time or from a file."""
