"""Building a version from a fitted model: its policy, its figures and its wording."""
