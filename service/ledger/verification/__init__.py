"""Checking the whole log against its hashes, and against what each version decides."""
