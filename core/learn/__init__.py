"""What makes a model from rows. docs/learner.md describes the learners."""
