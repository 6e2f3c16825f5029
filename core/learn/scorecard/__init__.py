"""The scorecard's learner. docs/learner.md gives the method."""
