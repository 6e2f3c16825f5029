"""Reading the log: searches, one decision in full, the reviewers' queue, and the CSV file."""
