"""A request becomes a decision."""
