"""What makes a model from rows. docs/contributing/learner.md describes the learners."""
