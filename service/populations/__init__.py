"""The rows that a job works on: a version's training or test rows, a data set, or recorded decisions."""
