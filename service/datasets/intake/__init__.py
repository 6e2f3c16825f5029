"""The steps from a request's bytes to a stored data set."""
