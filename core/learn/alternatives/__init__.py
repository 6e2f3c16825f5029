"""The search for less discriminatory alternatives to a model. docs/audits.md describes the method."""
