"""Everything that faces a user: HTTP, storage, jobs and the command line."""
