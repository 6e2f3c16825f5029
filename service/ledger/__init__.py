"""The decision log, with the reviews and outcomes added to it. docs/decision-log.md defines its format."""
