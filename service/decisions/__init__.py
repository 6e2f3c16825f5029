"""Deciding, and the log that keeps every decision. docs/decision-log.md defines the stored format."""
