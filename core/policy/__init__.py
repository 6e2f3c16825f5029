"""What turns a score into a decision."""
