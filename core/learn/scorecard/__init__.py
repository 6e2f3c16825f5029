"""The scorecard's learner. docs/contributing/learner.md gives the method."""
