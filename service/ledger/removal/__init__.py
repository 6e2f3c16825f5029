"""Removing decisions from the log, by erasure or by age, in ways that leave it verifiable."""
