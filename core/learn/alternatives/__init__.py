"""The search for less discriminatory alternatives to a model. docs/reference/audits.md describes the method."""
