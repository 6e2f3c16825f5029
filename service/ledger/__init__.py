"""The decision log, with the reviews and outcomes added to it. docs/reference/decision-log.md defines its format."""
