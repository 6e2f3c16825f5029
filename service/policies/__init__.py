"""Changing what is done with a model's score: the table of cutoffs, and revisions."""
