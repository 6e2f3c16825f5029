"""The decision log: record, seal, search, verify and erase. docs/decision-log.md defines its format."""
