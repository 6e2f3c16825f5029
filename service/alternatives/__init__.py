"""The search for a fairer version."""
