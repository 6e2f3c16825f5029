"""Long work, queued in the database and run by workers."""
