"""The validation report: one evaluation, with all else about its version, as a validator files it."""
