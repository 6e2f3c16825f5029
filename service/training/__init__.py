"""A data set becomes a version."""
