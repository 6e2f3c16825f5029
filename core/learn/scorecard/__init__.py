"""The scorecard's learner. docs/scorecards.md gives the method."""
